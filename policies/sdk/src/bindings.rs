//! The types of each decision, generated from the WIT.

#[allow(missing_docs, reason = "generated")]
pub mod common {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package weir:sdk; world common {
            import weir:policy/log@1.1.0;
            import weir:policy/settings@1.1.0;
            import weir:policy/facts@1.1.0;
            import weir:policy/random@1.1.0;
            import weir:policy/write-control@1.1.0;
        }",
        generate_all,
        generate_unused_types: true,
        additional_derives: [PartialEq],
    });
}

macro_rules! decision {
    ($(#[$doc:meta])* $name:ident, $world:tt, $export:ident, $answer:ident $(, $import:tt)?) => {
        $(#[$doc])*
        pub mod $name {
            #[doc(hidden)]
            pub mod generated {
                wit_bindgen::generate!({
                    path: "wit",
                    world: $world,
                    pub_export_macro: true,
                    additional_derives: [PartialEq],
                    with: {
                        "weir:policy/log@1.1.0": crate::glue::wit::log,
                        "weir:policy/settings@1.1.0": crate::glue::wit::settings,
                        "weir:policy/facts@1.1.0": crate::glue::wit::facts,
                        "weir:policy/random@1.1.0": crate::glue::wit::random,
                        $($import: crate::glue::wit::write_control,)?
                    },
                });
            }

            pub use generated::exports::weir::policy::$name::*;

            impl<P> Guest for crate::glue::Exported<P>
            where
                P: crate::glue::Slotted<Input = Input, Answer = $answer>,
            {
                fn configure(settings: Vec<Setting>) -> Result<Accepted, Notice> {
                    crate::glue::configure::<P>(settings)
                }

                fn decide(input: Input) -> Option<$answer> {
                    crate::glue::decide::<P>(&input)
                }
            }

            /// Makes a [`Policy`](crate::Policy) this module's answer to the decision.
            #[doc(hidden)]
            #[macro_export]
            macro_rules! $export {
                ($policy:ty) => {
                    $crate::export_policy!($name, $policy);
                };
            }
            #[doc(inline)]
            pub use $export as export;
        }
    };
}

decision!(
    /// May a class of writes go on, given the state of the disks?
    write, "write-policy", export_write, Ruling, "weir:policy/write-control@1.1.0"
);
decision!(
    /// May something be created, or may a server lead it?
    admission, "admission-policy", export_admission, Ruling
);
decision!(
    /// How long should a bucket's writer wait?
    backoff, "backoff-policy", export_backoff, Ruling
);
decision!(
    /// Is this piece of metadata small enough?
    metadata, "metadata-policy", export_metadata, Verdict
);
decision!(
    /// Which snapshots of a list may go?
    retention, "retention-policy", export_retention, Ruling
);
