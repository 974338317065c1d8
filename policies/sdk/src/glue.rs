//! What the `export!` macros expand to. Not for policies to call.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::thread::LocalKey;

pub use crate::bindings::common::weir::policy as wit;
use crate::{Policy, Settings};
use wit::settings::{Accepted, Notice, Setting};

/// Implements the generated `Guest` traits for any policy.
pub struct Exported<P>(PhantomData<P>);

/// A policy with a place to live between calls. A generic function cannot own a static.
pub trait Slotted: Policy {
    fn slot() -> &'static LocalKey<RefCell<Option<Self>>>;
}

pub fn configure<P: Slotted>(settings: Vec<Setting>) -> Result<Accepted, Notice> {
    std::panic::set_hook(Box::new(report_panic));
    let mut settings = Settings::new(settings);
    let policy = P::configure(&mut settings).map_err(|invalid| invalid.0)?;
    P::slot().set(Some(policy));
    Ok(settings.accept())
}

pub fn decide<P: Slotted>(input: &P::Input) -> Option<P::Answer> {
    P::slot().with_borrow(|policy| policy.as_ref()?.decide(input))
}

/// A guest may have no standard error. The host shows the last error line beside the trap that follows.
fn report_panic(panic: &std::panic::PanicHookInfo<'_>) {
    let message = panic.payload_as_str().unwrap_or("no message");
    match panic.location() {
        Some(at) => {
            crate::log::error(&format!("panicked at {}:{}: {message}", at.file(), at.line()))
        }
        None => crate::log::error(message),
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! export_policy {
    ($decision:ident, $policy:ty) => {
        const _: () = {
            impl $crate::glue::Slotted for $policy {
                fn slot() -> &'static ::std::thread::LocalKey<::std::cell::RefCell<Option<Self>>> {
                    ::std::thread_local! {
                        static SLOT: ::std::cell::RefCell<Option<$policy>> =
                            const { ::std::cell::RefCell::new(None) };
                    }
                    &SLOT
                }
            }
        };

        // Nothing is exported on any other target, and the policy must not read as dead code there.
        #[cfg(not(target_arch = "wasm32"))]
        const _: () = _ = $crate::glue::decide::<$policy>;

        #[cfg(target_arch = "wasm32")]
        const _: () = {
            type Exported = $crate::glue::Exported<$policy>;
            $crate::$decision::generated::export!(Exported with_types_in $crate::$decision::generated);
        };
    };
}
