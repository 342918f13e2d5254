//! The types that cross the boundary.

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;

use crate::declare::Spelled;
use crate::errors::{Failure, Result};

/// What a handle or an enumeration is called in C.
pub trait Named {
    const NAME: &str;
}

/// Never an address, so that any value can be checked. Zero is no handle.
#[repr(C)]
pub struct Handle<T> {
    pub id: u64,
    kind: PhantomData<fn() -> T>,
}

impl<T> Handle<T> {
    pub fn new(id: u64) -> Self {
        Handle { id, kind: PhantomData }
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Handle::new(0)
    }
}

impl<T: Named> Handle<T> {
    pub fn invalid(self) -> Failure {
        Failure::misuse(format!("the {} is null, stale, or another's", T::NAME))
    }
}

impl<T: Named> Spelled for Handle<T> {
    fn spelling() -> String {
        T::NAME.into()
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct List<T> {
    items: *const T,
    count: usize,
}

impl<T> List<T> {
    pub fn of(items: &[T]) -> Self {
        List { items: items.as_ptr(), count: items.len() }
    }

    /// # Safety
    /// Unless it is null, `items` must point to `count` of them.
    pub unsafe fn as_slice<'a>(&self) -> Result<&'a [T]> {
        match self.count {
            0 => Ok(&[]),
            count if self.items.is_null() || count > isize::MAX as usize / size_of::<T>() => {
                Err(Failure::misuse(format!("a list cannot have {count} items at this address")))
            }
            // SAFETY: as the caller promises.
            count => Ok(unsafe { std::slice::from_raw_parts(self.items, count) }),
        }
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        List { items: std::ptr::null(), count: 0 }
    }
}

impl<T: Spelled> Spelled for List<T> {
    fn spelling() -> String {
        match T::spelling().as_str() {
            "uint8_t" => "ow_bytes".into(),
            "const char *" => "ow_string_list".into(),
            item => format!("ow_{}_list", item.trim_start_matches("ow_").trim_end_matches("_t")),
        }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pair<T>(pub T, pub T);

impl<T: Spelled> Spelled for Pair<T> {
    fn spelling() -> String {
        T::spelling() + "_pair"
    }
}

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T: Default> Out<T> {
    /// Clears the result, so that a failure leaves no stray value.
    ///
    /// # Safety
    /// It must be null or valid.
    pub unsafe fn cleared<'a>(self) -> Result<&'a mut T> {
        if self.0.is_null() {
            return Err(Failure::misuse("the pointer for the result is null"));
        }
        // SAFETY: as the caller promises.
        unsafe {
            self.0.write(T::default());
            Ok(&mut *self.0)
        }
    }
}

impl<T: Spelled> Spelled for Out<T> {
    fn spelling() -> String {
        let pointee = T::spelling();
        if pointee.ends_with('*') { pointee + "*" } else { pointee + " *" }
    }
}

/// # Safety
/// It must be null or a C string.
pub unsafe fn string<'a>(text: *const c_char) -> Result<&'a str> {
    if text.is_null() {
        return Err(Failure::misuse("a string is null"));
    }
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(text) }.to_str().map_err(|_| Failure::misuse("a string is not UTF-8"))
}

macro_rules! spelled {
    ($($ty:ty = $spelling:literal,)*) => {
        $(impl Spelled for $ty {
            fn spelling() -> String {
                $spelling.into()
            }
        })*
    };
}

spelled! {
    () = "void",
    bool = "bool",
    u8 = "uint8_t",
    u16 = "uint16_t",
    u32 = "uint32_t",
    u64 = "uint64_t",
    i64 = "int64_t",
    f32 = "float",
    f64 = "double",
    *const c_char = "const char *",
    *mut c_void = "void *",
}
