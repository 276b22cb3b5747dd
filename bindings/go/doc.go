// Package tenon is PyTorch's torch.nn for Go: tensors, gradients, layers, optimizers and files, on
// the C library libtenon. [NewModel] makes a module from a struct of your own. The package
// functional has PyTorch's defaults, and onnx and group add ONNX models and distributed training.
//
// With the build tag tenon_static, a program holds the library, and needs no other file.
//
// # Handles and scopes
//
// A [Tensor], a [Module] and the like are handles to native objects. Every call that gives one takes
// the [Scope] that will own it, and closing or clearing the scope closes them all. With a nil scope
// the caller owns the handle, and calls its Close method. Arguments are only borrowed, and an object
// keeps what it needs, so handles may be closed in any order. A finalizer closes what was forgotten,
// but late, since the collector does not see native memory.
//
// # Errors
//
// Calls that give a tensor, a module, options or a shape return no error, so that they chain. If one
// fails, its result carries the failure instead of an object, and every call that takes that result
// fails with the same error without running:
//
//	loss := functional.MSELoss(s, model.Forward(s, x).ReLU(s), target)
//	value, err := loss.Item()
//
// The result's Err method gives the failure at once, and its scope keeps the first one, so that none
// goes unseen. All other calls return an error. It is an [*Error].
//
// # Goroutines
//
// Handles and scopes may be shared between goroutines, and belong to no thread. A write that meets
// another use of the same object is [ErrBusy]. A handle that is closed during a call stays valid
// until the call returns, and later calls fail with [ErrClosed].
package tenon
