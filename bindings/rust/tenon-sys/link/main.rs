//! Tells Cargo how to link libtenon, and the optional libraries whose features are on.

mod archive;
mod pkg_config;
mod source;

use std::env;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

type Result<T> = std::result::Result<T, String>;

/// Where the linker looks, and for what. A library comes before those that it needs.
#[derive(Default)]
struct Libraries {
    folders: Vec<PathBuf>,
    names: Vec<String>,
}

impl Libraries {
    fn add(&mut self, name: &str) {
        self.names.retain(|earlier| earlier != name);
        self.names.push(name.into());
    }

    fn print(&self, statically: bool) {
        for folder in &self.folders {
            println!("cargo:rustc-link-search=native={}", folder.display());
        }
        for name in &self.names {
            let file = format!("lib{name}.a");
            let is_there = self.folders.iter().any(|each| each.join(&file).is_file());
            // Bundling would copy the library into this crate's own file.
            let kind = if statically && is_there {
                "static:-bundle"
            } else {
                "dylib"
            };
            println!("cargo:rustc-link-lib={kind}={name}");
        }
    }
}

/// A fact about the system that the program is for. `cfg!` would describe the one that builds it.
fn target(key: &str) -> String {
    env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default()
}

/// Gives what a command prints, or else what it complains of.
fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .map_err(|error| format!("cannot run {program}: {error}\n"))?;
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(printed);
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    Err(format!("{program} failed:\n{printed}{complaint}"))
}

/// The names of the pkg-config files.
fn packages(statically: bool) -> Vec<String> {
    let all = [
        ("tenon-pretrained", cfg!(feature = "pretrained")),
        ("tenon-onnx", cfg!(feature = "onnx")),
        ("tenon-mpi", cfg!(feature = "mpi")),
        ("tenon-segment", cfg!(feature = "segment")),
        ("tenon", true),
    ];
    let suffix = if statically { "-static" } else { "" };
    let wanted = all.into_iter().filter(|&(_, wanted)| wanted);
    wanted.map(|(name, _)| format!("{name}{suffix}")).collect()
}

fn link() -> Result<()> {
    // The static libraries for Windows are MinGW's, which Microsoft's linker cannot use.
    let statically = cfg!(feature = "static") && target("ENV") != "msvc";
    if cfg!(feature = "static") && !statically {
        println!("cargo:warning=With MSVC, Tenon is not linked statically: ship its DLLs.");
    }
    println!("cargo:rerun-if-env-changed=TENON_DIR");
    let folder = env::var_os("TENON_DIR").filter(|folder| !folder.is_empty());
    if cfg!(feature = "mpi") && (folder.is_some() || cfg!(feature = "static")) {
        return Err(
            "The feature mpi needs an installed Tenon, since no archive has MPI. \
            It goes with neither TENON_DIR nor the features static and vendored."
                .into(),
        );
    }
    let packages = packages(statically);
    let libraries = match folder {
        Some(folder) => {
            let lib = Path::new(&folder).join("lib");
            println!("cargo:rerun-if-changed={}", lib.display());
            archive::libraries(folder.as_ref(), &packages, statically)?
        }
        None if cfg!(feature = "vendored") => {
            archive::libraries(&source::build()?, &packages, statically)?
        }
        None => pkg_config::libraries(&packages)?,
    };
    libraries.print(statically);
    Ok(())
}

fn main() {
    if let Err(message) = link() {
        eprintln!("{message}");
        process::exit(1);
    }
}
