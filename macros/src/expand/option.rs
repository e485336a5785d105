//! The value of an option. One that is an expression needs the arguments, so each is an `Option`.

use std::time::Duration;

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

use super::{
    api::args_pattern,
    gate::{Gate, after},
    names::{Local, rt},
};
use crate::{
    errors::Range,
    graph::Graph,
    syntax::{
        Value,
        calendar::{Period, Step, Zone},
    },
};

/// The type of an option.
pub trait Unit {
    /// What an expression must be, in words, and how to make it so.
    const WANTED: &str;
    const FIX: &str;

    /// The runtime's trait for the types that an expression may have.
    fn bound() -> TokenStream;
    fn literal(&self) -> TokenStream;
}

impl Unit for u32 {
    const WANTED: &str = "a whole number";
    const FIX: &str = "give it an integer, such as a `usize`";

    fn bound() -> TokenStream {
        let rt = rt();
        quote!(#rt::Amount<::core::primitive::u32>)
    }

    fn literal(&self) -> TokenStream {
        self.to_token_stream()
    }
}

impl Unit for Duration {
    const WANTED: &str = "a `Duration`";
    const FIX: &str =
        "convert it, as with `Duration::from_secs`, or write a literal such as \"30s\"";

    fn bound() -> TokenStream {
        let rt = rt();
        quote!(#rt::Amount<::core::time::Duration>)
    }

    fn literal(&self) -> TokenStream {
        let (seconds, nanos) = (self.as_secs(), self.subsec_nanos());
        quote!(::core::time::Duration::new(#seconds, #nanos))
    }
}

impl Unit for Period {
    const WANTED: &str = "a `Period`, since it has a zone";
    const FIX: &str =
        "write `day`, `week` or `month`, parse a `Period` from the arguments, or remove `zone`";

    fn bound() -> TokenStream {
        let rt = rt();
        quote!(#rt::Amount<::stormglass::Period>)
    }

    fn literal(&self) -> TokenStream {
        let variant = format_ident!("{}", self.0);
        quote!(::stormglass::Period::#variant)
    }
}

impl Unit for Step {
    const WANTED: &str = "a `Duration`, or an `Option` of one";
    const FIX: &str = Duration::FIX;

    fn bound() -> TokenStream {
        let rt = rt();
        quote!(#rt::Amount<::core::option::Option<::core::time::Duration>>)
    }

    fn literal(&self) -> TokenStream {
        option(Some(self.0.literal()))
    }
}

impl Unit for Zone {
    const WANTED: &str = "text";
    const FIX: &str = "give it a name such as \"Europe/Berlin\"";

    fn bound() -> TokenStream {
        let rt = rt();
        quote!(#rt::Amount<::std::string::String>)
    }

    fn literal(&self) -> TokenStream {
        let name = self.0;
        quote!(::core::convert::From::from(#name))
    }
}

/// The expression of the option called `name`.
pub fn value<T: Unit>(graph: &Graph, name: &str, value: Option<&Value<T>>) -> TokenStream {
    let expr = match value {
        None => return none(),
        Some(Value::Literal(literal, _)) => return option(Some(literal.literal())),
        Some(Value::Expr(expr)) => expr,
    };
    let fits = Gate {
        bound: T::bound(),
        place: Range::of(expr),
        message: format!("`{name}` takes {}, not `{{Type}}`", T::WANTED),
        label: format!("not {}", T::WANTED),
        fix: T::FIX.into(),
    };
    let (rt, args, bound) = (rt(), args_pattern(graph), T::bound());
    let (plan, given) = (Local::Plan.named(), Local::Value.named());
    let checked = after(fits.on(quote!(#rt::type_of(&#given))), &given);
    quote! {
        #plan.option(|#[allow(unused_variables)] #args| {
            let #given = #expr;
            <_ as #bound>::amount(#checked, #name)
        })
    }
}

pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or_else(none, |value| quote!(::core::option::Option::Some(#value)))
}

pub fn none() -> TokenStream {
    quote!(::core::option::Option::None)
}
