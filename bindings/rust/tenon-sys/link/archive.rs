//! Finds the libraries in an unpacked archive. It needs no pkg-config, which Windows seldom has.

use std::fs;
use std::path::Path;

use crate::{target, Libraries, Result};

fn add_package(libraries: &mut Libraries, folder: &Path, package: &str) -> Result<()> {
    let path = folder.join(format!("{package}.pc"));
    let text = fs::read_to_string(&path).map_err(|error| {
        let path = path.display();
        format!("TENON_DIR must be an unpacked archive of Tenon: cannot read {path}: {error}")
    })?;
    let words = |field| {
        let values = text
            .lines()
            .filter_map(move |line| line.strip_prefix(field));
        values.flat_map(str::split_whitespace)
    };
    for name in words("Libs:").filter_map(|word| word.strip_prefix("-l")) {
        libraries.add(name);
    }
    let mut needed = words("Requires:").filter(|word| word.starts_with("tenon"));
    needed.try_for_each(|package| add_package(libraries, folder, package))
}

pub fn libraries(folder: &Path, packages: &[String], statically: bool) -> Result<Libraries> {
    let shown = folder.display();
    // Cargo runs this script in the crate's folder, and does not say where the user is.
    if !folder.is_absolute() {
        return Err(format!("TENON_DIR is {shown}, expected an absolute path"));
    }
    let lib = folder.join("lib");
    let mut libraries = Libraries::default();
    for package in packages {
        add_package(&mut libraries, &lib.join("pkgconfig"), package)?;
    }
    let (system, core) = match target("OS") {
        system if system == "windows" => (system, "tenon.lib"),
        system if system == "macos" => (system, "libtenon.dylib"),
        system => (system, "libtenon.so"),
    };
    if !lib.join(core).exists() {
        return Err(format!(
            "{shown} is no archive for {system}: it has no lib/{core}"
        ));
    }
    let place = if statically { lib.join("static") } else { lib };
    libraries.folders.push(place);
    Ok(libraries)
}
