package tenon

import (
	"tenon.invalid/tenon/internal/bridge"
	"tenon.invalid/tenon/raw"
)

// StepWithClosure takes a step with the gradients that closure computes, and gives the loss of its
// first call. It must clear the gradients, run the backward pass, and return the loss, and it fails
// as a [ForwardFunc] does. LBFGS calls it many times, and the other algorithms once. After a
// failure, nothing has changed.
func (optimizer *Optimizer) StepWithClosure(closure func(s *Scope) (*Tensor, error)) (float64, error) {
	c := bridge.Call{Name: "tn_optimizer_step_with_closure"}
	defer c.End()
	handle := useOptimizer(&c, "optimizer", optimizer)
	requireFunc(&c, "closure", closure != nil)
	var first float64
	if c.Ready() {
		user := bridge.Register(bridge.User{Closure: func(value *float64) error {
			return Scoped(func(s *Scope) error {
				loss, err := closure(s)
				if err == nil {
					*value, err = loss.Item()
				}
				return err
			})
		}})
		defer bridge.Unregister(user)
		c.Check(raw.OptimizerStepWithClosure(handle, bridge.ClosureFn, user, &first))
	}
	return first, c.Err()
}
