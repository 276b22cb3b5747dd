//! What functions accept, and how it becomes C's arguments.

use std::borrow::Borrow;
use std::ffi::CString;
use std::os::raw::c_char;
use std::path::Path;
use std::{ptr, slice};

use crate::handle::Handle;
use crate::{Code, Error, Result};

/// A list of sizes, dimensions or factors: an array, a slice, a `Vec`, or one bare number.
pub trait List<T> {
    /// Gives the values.
    fn as_list(&self) -> &[T];
}

impl List<i64> for i64 {
    fn as_list(&self) -> &[i64] {
        slice::from_ref(self)
    }
}

impl List<f64> for f64 {
    fn as_list(&self) -> &[f64] {
        slice::from_ref(self)
    }
}

impl<T> List<T> for [T] {
    fn as_list(&self) -> &[T] {
        self
    }
}

impl<T, const N: usize> List<T> for [T; N] {
    fn as_list(&self) -> &[T] {
        self
    }
}

impl<T> List<T> for Vec<T> {
    fn as_list(&self) -> &[T] {
        self
    }
}

impl<T, L: List<T> + ?Sized> List<T> for &L {
    fn as_list(&self) -> &[T] {
        (**self).as_list()
    }
}

/// A number beside a tensor. An integer keeps all its bits, and leaves an integer tensor's type.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// An integer.
    Int(i64),
    /// A real number.
    Float(f64),
}

impl Scalar {
    /// Gives the nearest real number.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

macro_rules! scalar_from {
    ($variant:ident: $($number:ty),*) => {$(
        impl From<$number> for Scalar {
            fn from(value: $number) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalar_from!(Int: bool, u8, u16, u32, i8, i16, i32, i64);
scalar_from!(Float: f32, f64);

pub(crate) fn are_integers(numbers: &[Scalar]) -> bool {
    numbers.iter().all(|each| matches!(each, Scalar::Int(_)))
}

#[allow(dead_code)] // Only functions of the optional libraries have such a default.
pub(crate) fn owned_texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let texts = texts.into_iter();
    texts.map(|text| text.as_ref().to_owned()).collect()
}

fn c_bytes(bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| {
        let message = format!("{:?} holds a zero byte", String::from_utf8_lossy(bytes));
        Error::new(Code::InvalidArgument, &message)
    })
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    c_bytes(text.as_bytes())
}

#[cfg(unix)]
pub(crate) fn c_path(path: &Path) -> Result<CString> {
    use std::os::unix::ffi::OsStrExt;
    c_bytes(path.as_os_str().as_bytes())
}

/// On Windows the library takes UTF-8.
#[cfg(not(unix))]
pub(crate) fn c_path(path: &Path) -> Result<CString> {
    let refusal = || Error::new(Code::InvalidArgument, &format!("{path:?} is not Unicode"));
    c_string(path.to_str().ok_or_else(refusal)?)
}

/// An array of C strings.
pub(crate) struct CStrings {
    pointers: Vec<*const c_char>,
    _texts: Vec<CString>,
}

impl CStrings {
    pub(crate) fn new(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let texts = texts.into_iter().map(|text| c_string(text.as_ref()));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        let pointers = texts.iter().map(|text| text.as_ptr()).collect();
        Ok(Self {
            pointers,
            _texts: texts,
        })
    }
}

impl std::ops::Deref for CStrings {
    type Target = [*const c_char];
    fn deref(&self) -> &Self::Target {
        &self.pointers
    }
}

/// The pointers are valid for as long as `handles` is.
pub(crate) fn pointers<H: Handle>(handles: &[impl Borrow<H>]) -> Vec<*mut H::Raw> {
    handles.iter().map(|each| each.borrow().raw()).collect()
}

pub(crate) fn optional_pointer<H: Handle>(handle: Option<&H>) -> *mut H::Raw {
    handle.map_or(ptr::null_mut(), H::raw)
}

/// The pointers are valid for `'a`.
pub(crate) fn optional_pointers<'a, H: Handle + 'a>(
    handles: impl IntoIterator<Item = impl Into<Option<&'a H>>>,
) -> Vec<*mut H::Raw> {
    handles
        .into_iter()
        .map(|each| optional_pointer(each.into()))
        .collect()
}

/// C gives two arrays one count, so they must be equally long.
pub(crate) fn same_length(first: (&str, usize), second: (&str, usize)) -> Result<()> {
    if first.1 == second.1 {
        return Ok(());
    }
    let message = format!(
        "{} has {} entries, but {} has {}",
        first.0, first.1, second.0, second.1
    );
    Err(Error::new(Code::InvalidArgument, &message))
}
