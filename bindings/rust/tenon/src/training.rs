//! The calls of a training loop that the generator does not write.

use crate::callback::guard;
use crate::error::check;
use crate::optim::{Optimizer, OptimizerOptions};
use crate::{sys, Module, Result, Tensor};

impl Tensor {
    /// Adds the gradients of this one-element tensor to those of the leaves, and frees the graph.
    /// [`backward_with`](Self::backward_with) is the general form.
    pub fn backward(&self) -> Result<()> {
        self.backward_with(None, false)
    }
}

impl OptimizerOptions {
    /// Creates an optimizer of the parameters of `module`. [`Optimizer::new`] takes any tensors.
    pub fn build(&self, module: &Module) -> Result<Optimizer> {
        Optimizer::for_module(self, module)
    }
}

impl Optimizer {
    /// Takes a step with the gradients that `closure` computes, and gives the loss of its first
    /// call. It must clear the gradients, run the backward pass, and return the loss. LBFGS calls
    /// it many times, and the other algorithms once. After a failure, nothing has changed.
    #[doc(alias = "tn_optimizer_step_with_closure")]
    pub fn step_with_closure<F: FnMut() -> Result<Tensor>>(&self, mut closure: F) -> Result<f64> {
        unsafe extern "C" fn run<F: FnMut() -> Result<Tensor>>(
            user: usize,
            loss: *mut f64,
        ) -> *mut sys::tn_error {
            guard(|| {
                *loss = (*(user as *mut F))()?.item()?;
                Ok(())
            })
        }
        let (user, mut loss) = (&mut closure as *mut F as usize, 0.0);
        // SAFETY: the step is on this thread, and over before `closure` is.
        unsafe {
            check(sys::tn_optimizer_step_with_closure(
                self.as_raw(),
                Some(run::<F>),
                user,
                &mut loss,
            ))
        }?;
        Ok(loss)
    }
}
