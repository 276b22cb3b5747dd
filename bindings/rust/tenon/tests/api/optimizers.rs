use tenon::optim::{self, Optimizer};
use tenon::{functional as F, init, nn, Code, Error, Module, Result};

use crate::{assert_fails, caught, raise, vector};

fn lbfgs() -> Result<(Module, Optimizer)> {
    let model = nn::linear(1, 1).bias(false).build()?;
    init::constant(&model.get_parameter("weight")?, 0.0)?;
    let optimizer = optim::lbfgs_default().build(&model)?;
    Ok((model, optimizer))
}

#[test]
fn lbfgs_steps_with_a_closure() -> Result<()> {
    let ((model, optimizer), x, y) = (lbfgs()?, vector(&[1.0]), vector(&[3.0]));
    let first_loss = optimizer.step_with_closure(|| {
        optimizer.zero_grad(true)?;
        let loss = F::mse_loss(&model.forward(&x)?, &y)?;
        loss.backward()?;
        Ok(loss)
    })?;
    assert_eq!(first_loss, 9.0);
    assert!((model.infer(&x)?.item()? - 3.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn a_closures_error_or_panic_reaches_the_caller() -> Result<()> {
    let (_, optimizer) = lbfgs()?;
    assert_fails(
        optimizer.step_with_closure(|| Err(Error::other("no data"))),
        Code::Callback,
        "no data",
    );
    assert_eq!(caught(|| optimizer.step_with_closure(|| raise(3))), 3);
    assert_eq!(optimizer.step_with_closure(|| F::scalar(2.0))?, 2.0);
    Ok(())
}

#[test]
fn a_schedules_options_build_it() -> Result<()> {
    let optimizer = optim::adam_default().build(&nn::linear(1, 1).build()?)?;
    optim::one_cycle_lr(1.0, 10)
        .div_factor(4.0)
        .build(&optimizer)?;
    assert!((optimizer.get_lr(0)? - 0.25).abs() < 1e-12);
    Ok(())
}
