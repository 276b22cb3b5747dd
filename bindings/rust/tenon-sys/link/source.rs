//! Makes an archive from the checkout that holds this crate.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{run, target, Result};

fn archive_target() -> Result<&'static str> {
    match (&*target("OS"), &*target("ARCH"), &*target("ENV")) {
        ("linux", "x86_64", "gnu") => Ok("linux-x86_64"),
        ("linux", "aarch64", "gnu") => Ok("linux-aarch64"),
        ("windows", "x86_64", _) => Ok("windows-x86_64"),
        ("macos", "aarch64", _) => Ok("macos-arm64"),
        _ => {
            let triple = env::var("TARGET").unwrap_or_default();
            Err(format!("Tenon has no archive for {triple}"))
        }
    }
}

/// Gives the unpacked archive. It stays in the checkout, where all of Cargo's profiles share it.
pub fn build() -> Result<PathBuf> {
    let target = archive_target()?;
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    let script = root.join("scripts/package");
    if !cfg!(target_os = "linux") || !script.is_file() {
        return Err(
            "The feature vendored needs Linux, and a whole checkout of Tenon around the \
            crate. Set TENON_DIR to an unpacked archive instead."
                .into(),
        );
    }
    for input in ["meson.build", "include", "src", "packaging"] {
        println!("cargo:rerun-if-changed={}", root.join(input).display());
    }
    run(Command::new(script).arg(target).current_dir(&root))?;

    let name = format!("tenon-{}-{target}", env!("CARGO_PKG_VERSION"));
    Ok(root.join("build/dist").join(name))
}
