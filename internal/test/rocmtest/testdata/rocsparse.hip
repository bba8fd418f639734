// rocSPARSE's product of a sparse matrix and a vector, against a loop on the host.
#include "hip.h"

#include <rocsparse/rocsparse.h>

#define ROCSPARSE(call) CHECK_EQUAL(call, rocsparse_status_success)

// Entries are small integers, so that sums are exact in any order.
template <class T> std::vector<T> smallIntegers(size_t n, unsigned seed) {
  auto bits = randomIntegers<signed char>(n, seed);
  return tabulate<T>(n, [&](size_t i) { return bits[i] / 8; });
}

constexpr int rows = 700, columns = 5000;

// Rows have about the given length. A few are empty, and one is full.
struct Pattern {
  std::vector<int> rowStarts{0}, columnOf;

  explicit Pattern(unsigned rowLength) {
    std::mt19937 random(rowLength);
    for (int row = 0; row < rows; row++) {
      for (int column = 0; column < columns && row % 50 != 7; column++)
        if (row == 300 || random() % columns < rowLength) columnOf.push_back(column);
      rowStarts.push_back(columnOf.size());
    }
  }
};

// rocSPARSE picks a kernel by the mean row length, and an adaptive one for a matrix that it has analysed.
template <class T, auto analyse, auto multiply> void checkProducts() {
  rocsparse_handle handle;
  rocsparse_mat_descr description;
  ROCSPARSE(rocsparse_create_handle(&handle));
  ROCSPARSE(rocsparse_create_mat_descr(&description));
  for (unsigned rowLength : {1, 12, 40, 200}) {
    const Pattern a(rowLength);
    const int count = a.columnOf.size();
    const T alpha = 2, beta = -3;
    const auto entries = smallIntegers<T>(count, 1), x = smallIntegers<T>(columns, 2), y = smallIntegers<T>(rows, 3);
    const auto want = tabulate<T>(rows, [&](size_t row) {
      T sum = 0;
      for (int i = a.rowStarts[row]; i < a.rowStarts[row + 1]; i++) sum += entries[i] * x[a.columnOf[i]];
      return alpha * sum + beta * y[row];
    });

    DeviceArray<int> rowStarts(a.rowStarts), columnOf(a.columnOf);
    DeviceArray<T> values(entries), in(x);
    rocsparse_mat_info analysis;
    ROCSPARSE(rocsparse_create_mat_info(&analysis));
    ROCSPARSE(analyse(handle, rocsparse_operation_none, rows, columns, count, description, values, rowStarts, columnOf,
                      analysis));
    for (rocsparse_mat_info info : {rocsparse_mat_info{}, analysis}) {
      DeviceArray<T> out(y);
      ROCSPARSE(multiply(handle, rocsparse_operation_none, rows, columns, count, &alpha, description, values, rowStarts,
                         columnOf, info, in, &beta, out));
      CHECK_EQUAL(out.read(), want);
    }
    ROCSPARSE(rocsparse_destroy_mat_info(analysis));
  }
  ROCSPARSE(rocsparse_destroy_mat_descr(description));
  ROCSPARSE(rocsparse_destroy_handle(handle));
}

void csrmvFloat() { checkProducts<float, rocsparse_scsrmv_analysis, rocsparse_scsrmv>(); }

void csrmvDouble() { checkProducts<double, rocsparse_dcsrmv_analysis, rocsparse_dcsrmv>(); }

int main(int argc, char **argv) { return runCases(argc, argv, {CASE(csrmvFloat), CASE(csrmvDouble)}); }
