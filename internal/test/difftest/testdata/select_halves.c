// -mcpu=gfx1100 -O2 -Xclang -target-feature -Xclang +real-true16
// v_cndmask_b16 reads and writes the high halves of registers.
#include "difftest.h"

KERNEL(select_halves, , 2, 4, 1, 1, 4, 1, 1)
  COLUMN(u8x2, 0)[id] = (u8x2)(INPUT(u8x2, int8, id / 2 + 643) != (u8x2)0) * INPUT(u8x2, int8, id + 407);
END
