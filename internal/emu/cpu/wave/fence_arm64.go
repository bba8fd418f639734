package wave

// Fence performs ir.Fence. An atomic operation would not do here: a load may pass the store that ends it.
func Fence()
