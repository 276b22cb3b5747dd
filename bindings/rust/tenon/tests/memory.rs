//! Tests of counts that belong to the whole process, so they run alone and one at a time.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::ffi::c_void;
use std::panic;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};
use std::sync::Mutex;

use tenon::{memory, nn, optim, Code, DType, Device, Module, Result, Tensor};

static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Every handle is a C++ object, so this program replaces `new` and `delete` to count them.
static LIVE_OBJECTS: AtomicIsize = AtomicIsize::new(0);

/// glibc's figures for the heap, which Rust and the library share.
#[repr(C)]
struct HeapFigures {
    _before: [usize; 7],
    bytes_in_use: usize,
    _after: [usize; 2],
}

// Naming the library whose operators we replace makes the linker export ours.
#[link(name = "stdc++")]
extern "C" {}

extern "C" {
    fn malloc(size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
    fn mallinfo2() -> HeapFigures;
}

#[export_name = "_Znwm"]
unsafe extern "C" fn operator_new(size: usize) -> *mut c_void {
    LIVE_OBJECTS.fetch_add(1, SeqCst);
    malloc(size.max(1))
}

#[export_name = "_ZdlPv"]
unsafe extern "C" fn operator_delete(block: *mut c_void) {
    LIVE_OBJECTS.fetch_sub(isize::from(!block.is_null()), SeqCst);
    free(block);
}

#[derive(Debug, PartialEq)]
struct Live {
    objects: isize,
    blocks: i64,
    bytes: i64,
}

fn live() -> Result<Live> {
    Device::global()?.empty_cache()?;
    Ok(Live {
        objects: LIVE_OBJECTS.load(SeqCst),
        blocks: memory::live_count(),
        bytes: memory::live_bytes(),
    })
}

fn heap_bytes() -> usize {
    // SAFETY: it only reads.
    unsafe { mallinfo2() }.bytes_in_use
}

/// Trains a model that has a closure in it, and calls `after` with the number of each step.
fn train(steps: u32, mut after: impl FnMut(u32) -> Result<()>) -> Result<f64> {
    let halve = Module::from_fn("Halve", |call| call.input(0)? / 2)?;
    let model = nn::sequential([nn::linear(2, 1).build()?, halve])?;
    let optimizer = optim::sgd(0.1).momentum(0.5).build(&model)?;
    let mut last_loss = f64::NAN;
    for step in 1..=steps {
        let x = Tensor::from_vec(vec![1.0f32, 0.0, 0.0, 1.0], [2, 2])?;
        let loss = model.forward(&x)?.mse_loss(&(x.sum(1, true)? + 1)?, None)?;
        optimizer.zero_grad(true)?;
        loss.backward()?;
        optimizer.step()?;
        last_loss = loss.item()?;
        after(step)?;
    }
    Ok(last_loss)
}

#[test]
fn a_hundred_thousand_steps_hold_memory_flat_and_leave_no_handle() -> Result<()> {
    let _alone = ONE_AT_A_TIME.lock();
    train(10, |_| Ok(()))?; // The library makes its tables on first use.
    let before = live()?;
    let held = Tensor::ones(1, DType::Float32, None)?;
    assert!(live()?.objects > before.objects, "handles are not counted");
    drop(held);

    let mut marks = Vec::with_capacity(2);
    let loss = train(100_000, |step| {
        if step == 1000 || step == 100_000 {
            marks.push((live()?, heap_bytes()));
        }
        Ok(())
    })?;
    println!("before: {before:?}; at 1,000 and 100,000 steps: {marks:?}");
    assert!(loss < 1e-6);
    assert_eq!(marks[0].0, marks[1].0);
    assert!(marks[1].1 < marks[0].1 + 64 * 1024);
    assert_eq!(live()?, before);
    assert_eq!(before.blocks, 0);
    Ok(())
}

#[test]
fn errors_and_panics_leave_no_handle() -> Result<()> {
    let _alone = ONE_AT_A_TIME.lock();
    let fail = || -> Result<()> {
        let x = Tensor::ones(1, DType::Float32, None)?;
        assert!(nn::linear(2, 1).build()?.forward(&x).is_err());
        let failing = Module::from_fn("Fails", |_| Err(tenon::Error::other("no")))?;
        assert!(failing.forward(&x).is_err());
        let panics = Module::from_fn("Panics", |call| {
            panic::resume_unwind(Box::new(call.input(0)))
        })?;
        assert!(panic::catch_unwind(|| panics.forward(&x)).is_err());
        Ok(())
    };
    fail()?;
    let before = live()?;
    fail()?;
    assert_eq!(live()?, before);
    Ok(())
}

#[test]
fn the_collector_makes_room_or_panics_out() -> Result<()> {
    let _alone = ONE_AT_A_TIME.lock();
    let megabyte = || Tensor::zeros(1 << 20, DType::UInt8, None);
    let cache = Mutex::new(Some(megabyte()?));
    memory::set_max_bytes(3 << 19)?;
    let refused = megabyte();
    memory::set_collector(move || *cache.lock().unwrap() = None)?;
    let granted = megabyte();
    memory::set_collector(|| panic::resume_unwind(Box::new(())))?;
    let panicked = panic::catch_unwind(megabyte).is_err();
    memory::remove_collector()?;
    memory::set_max_bytes(0)?;

    assert_eq!(refused.unwrap_err().code(), Code::OutOfMemory);
    assert_eq!(granted?.numel()?, 1 << 20);
    assert!(panicked);
    Ok(())
}
