//! The two shapes of function, and what the header says of each.

/// A type that C can name.
pub trait Spelled {
    fn spelling() -> String;
}

pub struct Declaration {
    pub comment: &'static [&'static str],
    pub name: &'static str,
    pub result: String,
    pub parameters: Vec<(String, &'static str)>,
}

/// Functions that take C's own types. Each body gives a `Result`, and a panic is an error like any other.
macro_rules! functions {
    ($($(#[doc = $comment:literal])* fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> $result:ty $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name($($parameter: $ty),*) -> $result {
                $crate::errors::Returned::of($crate::errors::guarded(|| $body))
            }
        )*

        pub fn functions() -> Vec<$crate::declare::Declaration> {
            vec![$($crate::declare::Declaration {
                comment: &[$($comment),*],
                name: stringify!($name),
                result: <$result as $crate::declare::Spelled>::spelling(),
                parameters: vec![$((<$ty as $crate::declare::Spelled>::spelling(), stringify!($parameter))),*],
            }),*]
        }
    };
}

/// Functions that work on a module, written with the builder's types. A failure is kept in the module.
/// Each body reaches what `Session::$access` gives under the name `$subject`.
macro_rules! steps {
    ($subject:ident = $access:ident;
     $($(#[doc = $comment:literal])* fn $name:ident($($parameter:ident: $ty:ty),* $(,)?) -> $result:ty $body:block)*) => {
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(
                module: $crate::raw::Handle<$crate::session::Shared>,
                $($parameter: <$ty as $crate::session::Argument>::Raw),*
            ) -> <$result as $crate::session::Product>::Raw {
                $crate::session::step::<$result>(module, stringify!($name), |session| {
                    // SAFETY: the caller's pointers are null or valid.
                    $(let $parameter = unsafe { <$ty as $crate::session::Argument>::read($parameter, session) }?;)*
                    let $subject = session.$access()?;
                    let product: $result = $body;
                    Ok(product)
                })
            }
        )*

        pub fn steps() -> Vec<$crate::declare::Declaration> {
            use $crate::declare::Spelled;
            vec![$($crate::declare::Declaration {
                comment: &[$($comment),*],
                name: stringify!($name),
                result: <<$result as $crate::session::Product>::Raw>::spelling(),
                parameters: vec![
                    ("ow_module".into(), "module"),
                    $((<<$ty as $crate::session::Argument>::Raw>::spelling(), stringify!($parameter))),*
                ],
            }),*]
        }
    };
}
