//! The twin of app.c.

use tenon::{functional as F, init, nn, onnx, optim};
use tenon::{Code, Module, Result, Tensor, Tokenizer, Volume};

// Rust's own run time would otherwise load libgcc_s.
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
extern "C" {}

fn print_inference(label: &str, model: &Module, x: &Tensor) -> Result<()> {
    let y = model.infer(x)?.to_vec::<f32>()?;
    println!("{label} {:.4} {:.4}", y[0], y[1]);
    Ok(())
}

fn main() -> Result<()> {
    let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], [2, 2])?;
    let target = Tensor::from_slice(&[1f32, 2.0], [2, 1])?;
    let model = nn::linear(2, 1).build()?;
    init::constant(&model.get_parameter("weight")?, 0.5)?;
    init::constant(&model.get_parameter("bias")?, 0.0)?;
    let optimizer = optim::sgd(0.0625).build(&model)?;
    F::mse_loss(&model.forward(&x)?, &target)?.backward()?;
    optimizer.step()?;
    let path = "modèle 模型.safetensors";
    model.save(path)?;
    print_inference("trained", &Module::open_default(path)?, &x)?;

    let a = Tensor::from_slice(&[100000001f64, 2.0, 3.0, 4.0], [2, 2])?;
    let square = a.matmul(&a)?.to_vec::<f64>()?;
    println!("product {} {}", square[1], square[2]);

    let x = Tensor::from_slice(&[-8f32, 3.0], [2])?;
    print_inference("onnx", &onnx::open_default("model.onnx")?, &x)?;

    let volume = Volume::load_default("missing.nii").err();
    let tokenizer = Tokenizer::load("missing.json").err();
    let errors = volume.iter().chain(&tokenizer);
    let missing = errors.filter(|error| error.code() == Code::Io);
    println!("missing {}", missing.count());
    Ok(())
}
