//! Makes an archive from the checkout that holds this crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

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

/// Gives the unpacked archive. The build stays in the checkout, where all profiles share it.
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
    let archive = root.join("build/dist").join(&name).display().to_string();
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let folder = out.join(name);
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(|error| format!("{}: {error}", folder.display()))?;
    }
    if target.starts_with("windows") {
        let unzip = ["-m", "zipfile", "--extract", &(archive + ".zip"), "."];
        run(Command::new("python3").args(unzip).current_dir(out))?;
    } else {
        let untar = ["-xf", &(archive + ".tar.xz")];
        run(Command::new("tar").args(untar).current_dir(out))?;
    }
    Ok(folder)
}
