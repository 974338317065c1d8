//! Declares the Rust types that mirror those of `wit/`.

/// Records. Each says whether it goes into a guest (`Lower`), comes out (`Lift`), or both. A field
/// whose WIT name differs gives it after `as`.
macro_rules! records {
    ($(
        $(#[$attribute:meta])*
        $name:ident: $($way:ident),+ { $($(#[$doc:meta])* $field:ident $(as $wit:tt)?: $type:ty,)+ }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[derive(wasmtime::component::ComponentType, $(wasmtime::component::$way),+)]
        #[component(record)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            $($(#[$doc])* $(#[component(name = $wit)])? pub $field: $type,)+
        }
    )+};
}

/// An `enum`, or a `variant`, whose cases may hold a value. The first case is the default.
macro_rules! cases {
    (enum $($rest:tt)+) => {
        cases!(#[derive(Copy, Eq)] #[component(enum)] #[repr(u8)] $($rest)+);
    };
    (variant $($rest:tt)+) => {
        cases!(#[component(variant)] $($rest)+);
    };
    (
        $(#[$($attribute:tt)+])+
        $name:ident: $($way:ident),+ {
            $first:ident as $first_wit:tt, $($case:ident $(($type:ty))? as $wit:tt,)+
        }
    ) => {
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[derive(wasmtime::component::ComponentType, $(wasmtime::component::$way),+)]
        $(#[$($attribute)+])+
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            #[default]
            #[component(name = $first_wit)]
            $first,
            $(#[component(name = $wit)] $case $(($type))?,)+
        }
    };
}

pub(super) use cases;
pub(crate) use records;
