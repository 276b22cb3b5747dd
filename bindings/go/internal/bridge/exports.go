package bridge

/*
#cgo !tenon_static pkg-config: tenon
#cgo tenon_static pkg-config: tenon-static
#include <stdlib.h>
#include <tenon/function.h>
#include <tenon/hook.h>
#include <tenon/user_module.h>

extern tn_error* tenonGoForward(uintptr_t user, tn_call* call);
extern tn_error* tenonGoFunctionForward(uintptr_t user, tn_function_context* context);
extern tn_error* tenonGoFunctionBackward(uintptr_t user, tn_function_context* context);
extern tn_error* tenonGoReset(uintptr_t user, tn_module* module, tn_generator* generator);
extern tn_error* tenonGoVisit(uintptr_t user, char* path, tn_module* module);
extern tn_error* tenonGoHook(uintptr_t user, tn_hook_call* call);
extern tn_error* tenonGoSample(uintptr_t user, int64_t index, tn_generator* generator,
                               tn_tensors* sample);
extern tn_error* tenonGoClosure(uintptr_t user, double* loss);
extern void tenonGoProgress(uintptr_t user, int64_t done, int64_t total);
extern void tenonGoCollect(uintptr_t user);
extern void tenonGoRelease(uintptr_t user);
*/
import "C"

import (
	"unsafe"

	"tenon.invalid/tenon/raw"
)

// The C entry points that lead to the functions of a User.
var (
	ForwardFn          = raw.ForwardFn(C.tenonGoForward)
	FunctionForwardFn  = raw.FunctionFn(C.tenonGoFunctionForward)
	FunctionBackwardFn = raw.FunctionFn(C.tenonGoFunctionBackward)
	ResetFn            = raw.ResetFn(C.tenonGoReset)
	VisitFn            = raw.VisitFn(C.tenonGoVisit)
	HookFn             = raw.HookFn(C.tenonGoHook)
	SampleFn           = raw.SampleFn(C.tenonGoSample)
	ClosureFn          = raw.ClosureFn(C.tenonGoClosure)
	CollectFn          = raw.CollectFn(C.tenonGoCollect)
	ReleaseFn          = raw.ReleaseFn(C.tenonGoRelease)
	progressFn         = raw.ProgressFn(C.tenonGoProgress)
)

// GoString copies text that ends in a zero byte. NULL is empty.
func GoString(text *byte) string { return C.GoString((*C.char)(unsafe.Pointer(text))) }

func copyToC(text string) (address uintptr, free func()) {
	copied := unsafe.Pointer(C.CString(text))
	return uintptr(copied), func() { C.free(copied) }
}

func answerC(run func() error) *C.tn_error {
	failure := answer(run)
	return *(**C.tn_error)(unsafe.Pointer(&failure))
}

//export tenonGoForward
func tenonGoForward(user C.uintptr_t, call *C.tn_call) *C.tn_error {
	return answerC(func() error { return find(uintptr(user)).Forward(uintptr(unsafe.Pointer(call))) })
}

//export tenonGoFunctionForward
func tenonGoFunctionForward(user C.uintptr_t, context *C.tn_function_context) *C.tn_error {
	return answerC(func() error {
		return find(uintptr(user)).Forward(uintptr(unsafe.Pointer(context)))
	})
}

//export tenonGoFunctionBackward
func tenonGoFunctionBackward(user C.uintptr_t, context *C.tn_function_context) *C.tn_error {
	return answerC(func() error {
		return find(uintptr(user)).Backward(uintptr(unsafe.Pointer(context)))
	})
}

//export tenonGoReset
func tenonGoReset(user C.uintptr_t, module *C.tn_module, generator *C.tn_generator) *C.tn_error {
	return answerC(func() error {
		reset := find(uintptr(user)).Reset
		return reset(raw.Module(unsafe.Pointer(module)), raw.Generator(unsafe.Pointer(generator)))
	})
}

//export tenonGoVisit
func tenonGoVisit(user C.uintptr_t, path *C.char, module *C.tn_module) *C.tn_error {
	return answerC(func() error {
		return find(uintptr(user)).Visit(C.GoString(path), raw.Module(unsafe.Pointer(module)))
	})
}

//export tenonGoHook
func tenonGoHook(user C.uintptr_t, call *C.tn_hook_call) *C.tn_error {
	return answerC(func() error { return find(uintptr(user)).Forward(uintptr(unsafe.Pointer(call))) })
}

//export tenonGoSample
func tenonGoSample(user C.uintptr_t, index C.int64_t, generator *C.tn_generator,
	sample *C.tn_tensors) *C.tn_error {
	return answerC(func() error {
		lent := raw.Generator(unsafe.Pointer(generator))
		return find(uintptr(user)).Sample(int64(index), lent, raw.Tensors(unsafe.Pointer(sample)))
	})
}

//export tenonGoClosure
func tenonGoClosure(user C.uintptr_t, loss *C.double) *C.tn_error {
	return answerC(func() error { return find(uintptr(user)).Closure((*float64)(loss)) })
}

//export tenonGoProgress
func tenonGoProgress(user C.uintptr_t, done, total C.int64_t) {
	notify(func() { find(uintptr(user)).Progress(int64(done), int64(total)) })
}

//export tenonGoCollect
func tenonGoCollect(user C.uintptr_t) { notify(find(uintptr(user)).Collect) }

//export tenonGoRelease
func tenonGoRelease(user C.uintptr_t) { Unregister(uintptr(user)) }
