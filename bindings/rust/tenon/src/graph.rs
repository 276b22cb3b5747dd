//! The type that holds a graph's methods.

use std::ops::Deref;

use crate::error::check;
use crate::handle::Slot;
use crate::{sys, Error, Module, Result};

/// A module that is a list of named steps. It dereferences to its [`Module`].
#[derive(Clone, Debug)]
pub struct Graph(Module);

impl Graph {
    /// Creates an empty graph.
    pub fn new() -> Result<Self> {
        let mut out = Slot::empty();
        // SAFETY: `out` is valid.
        unsafe { check(sys::tn_graph_create(out.as_mut_ptr())) }?;
        out.take().map(Self)
    }
}

impl Deref for Graph {
    type Target = Module;
    fn deref(&self) -> &Module {
        &self.0
    }
}

impl From<Graph> for Module {
    fn from(graph: Graph) -> Self {
        graph.0
    }
}

/// Fails unless the module is a graph, as one from an ONNX file is.
impl TryFrom<Module> for Graph {
    type Error = Error;
    fn try_from(module: Module) -> Result<Self> {
        module.require_type("Graph").map(Self)
    }
}
