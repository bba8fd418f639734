package doorbell

import "unsafe"

// Each object of the API is a struct whose only field is its counterpart in internal/core. So a pointer to one is a
// pointer to the other, nil included, and converting costs nothing. The constraints make the compiler check that.

func wrap[W ~struct{ impl C }, C any](c *C) *W { return (*W)(unsafe.Pointer(c)) }

func impl[W ~struct{ impl C }, C any](w *W) *C { return (*C)(unsafe.Pointer(w)) }

func impls[W ~struct{ impl C }, C any](ws []*W) []*C { return *(*[]*C)(unsafe.Pointer(&ws)) }
