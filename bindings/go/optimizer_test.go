package tenon_test

import (
	"io"
	"testing"

	"tenon.invalid/tenon"
	F "tenon.invalid/tenon/functional"
	"tenon.invalid/tenon/internal/check"
)

func newLBFGS(t *testing.T, s *tenon.Scope) (*tenon.Module, *tenon.Optimizer) {
	model := tenon.NewLinearOptions(s, 1, 1).SetBias(false).Build(s)
	check.OK(t, tenon.InitConstant(model.Parameter(s, "weight"), 0))
	return model, check.Must(tenon.NewOptimizerForModule(s, tenon.NewLBFGSOptionsDefault(s), model))
}

func TestLBFGSStepsWithAClosure(t *testing.T) {
	s := check.Scope(t)
	model, optimizer := newLBFGS(t, s)
	x, y := vector(s, 1), vector(s, 3)
	firstLoss, err := optimizer.StepWithClosure(func(s *tenon.Scope) (*tenon.Tensor, error) {
		if err := optimizer.ZeroGrad(true); err != nil {
			return nil, err
		}
		loss := F.MSELoss(s, model.Forward(s, x), y)
		return loss, F.Backward(loss)
	})
	check.OK(t, err)
	check.Equal(t, firstLoss, 9)
	check.Values(t, model.Infer(s, x), 3)
}

func TestAClosuresErrorOrPanicReachesTheCaller(t *testing.T) {
	_, optimizer := newLBFGS(t, check.Scope(t))
	_, err := optimizer.StepWithClosure(func(*tenon.Scope) (*tenon.Tensor, error) { return nil, io.EOF })
	check.Fails(t, err, io.EOF, "tn_optimizer_step_with_closure")
	_, err = optimizer.StepWithClosure(func(*tenon.Scope) (*tenon.Tensor, error) { panic("boom") })
	check.Fails(t, err, tenon.ErrCallback, "panic: boom")
	_, err = optimizer.StepWithClosure(nil)
	check.Fails(t, err, tenon.ErrInvalidArgument, "closure is nil")
}
