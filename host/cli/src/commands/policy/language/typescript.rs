//! TypeScript declarations of a world, as componentize-qjs maps WIT to JavaScript.

use std::fmt::Write;

use anyhow::{Context, bail};
use heck::{ToLowerCamelCase, ToUpperCamelCase};
use wit_parser::{
    Docs, Function, InterfaceId, Resolve, Type, TypeDef, TypeDefKind, TypeOwner, WorldId, WorldItem,
};

/// A module for each interface. One that is imported has its functions as its default export.
pub(super) fn declarations(resolve: &Resolve, world: WorldId) -> anyhow::Result<String> {
    let world = resolve.worlds.get(world).context("no such world")?;
    let mut writer = Writer { resolve, text: String::new() };
    for (items, is_imported) in [(&world.imports, true), (&world.exports, false)] {
        for item in items.values() {
            if let WorldItem::Interface { id, .. } = item {
                writer.module(*id, is_imported)?;
            }
        }
    }
    Ok(writer.text)
}

struct Writer<'a> {
    resolve: &'a Resolve,
    text: String,
}

impl Writer<'_> {
    fn module(&mut self, id: InterfaceId, is_imported: bool) -> anyhow::Result<()> {
        let interface = self.resolve.interfaces.get(id).context("no such interface")?;
        self.docs(&interface.docs, "")?;
        writeln!(
            self.text,
            "declare module \"{}\" {{",
            self.resolve.id_of(id).unwrap_or_default()
        )?;
        for (name, &id) in &interface.types {
            self.definition(&name.to_upper_camel_case(), definition(self.resolve, id)?)?;
        }
        if is_imported {
            writeln!(self.text, "  const functions: {{")?;
            interface.functions.values().try_for_each(|function| self.function(function))?;
            writeln!(self.text, "  }};\n  export default functions;")?;
        }
        Ok(writeln!(self.text, "}}\n")?)
    }

    fn definition(&mut self, name: &str, definition: &TypeDef) -> anyhow::Result<()> {
        self.docs(&definition.docs, "  ")?;
        let cases = match &definition.kind {
            TypeDefKind::Record(record) => {
                writeln!(self.text, "  export interface {name} {{")?;
                for field in &record.fields {
                    self.docs(&field.docs, "    ")?;
                    let ty = self.name_of(field.ty)?;
                    writeln!(self.text, "    {}: {ty};", field.name.to_lower_camel_case())?;
                }
                return Ok(writeln!(self.text, "  }}")?);
            }
            TypeDefKind::Enum(choices) => {
                choices.cases.iter().map(|case| format!("\"{}\"", case.name)).collect()
            }
            TypeDefKind::Variant(variant) => {
                let cases = variant.cases.iter().map(|case| match case.ty {
                    Some(ty) => {
                        Ok(format!("{{ tag: \"{}\"; val: {} }}", case.name, self.name_of(ty)?))
                    }
                    None => Ok(format!("{{ tag: \"{}\" }}", case.name)),
                });
                cases.collect::<anyhow::Result<_>>()?
            }
            // That is how a type is used from another interface.
            TypeDefKind::Type(Type::Id(id))
                if let TypeOwner::Interface(owner) = self::definition(self.resolve, *id)?.owner =>
            {
                vec![format!(
                    "import(\"{}\").{name}",
                    self.resolve.id_of(owner).unwrap_or_default()
                )]
            }
            other => bail!("a {} has no TypeScript type", other.as_str()),
        };
        Ok(writeln!(self.text, "  export type {name} = {};", cases.join(" | "))?)
    }

    fn function(&mut self, function: &Function) -> anyhow::Result<()> {
        self.docs(&function.docs, "    ")?;
        let params = function
            .params
            .iter()
            .map(|it| Ok(format!("{}: {}", it.name.to_lower_camel_case(), self.name_of(it.ty)?)));
        let params = params.collect::<anyhow::Result<Vec<_>>>()?.join(", ");
        let result =
            function.result.map_or_else(|| Ok("void".to_owned()), |ty| self.name_of(ty))?;
        Ok(writeln!(self.text, "    {}({params}): {result};", function.name.to_lower_camel_case())?)
    }

    fn name_of(&self, ty: Type) -> anyhow::Result<String> {
        let id = match ty {
            Type::Id(id) => id,
            Type::Bool => return Ok("boolean".into()),
            Type::String | Type::Char => return Ok("string".into()),
            Type::U64 | Type::S64 => return Ok("bigint".into()),
            _ => return Ok("number".into()),
        };
        match definition(self.resolve, id)? {
            TypeDef { name: Some(name), .. } => Ok(name.to_upper_camel_case()),
            TypeDef { kind: TypeDefKind::List(item), .. } => {
                Ok(format!("Array<{}>", self.name_of(*item)?))
            }
            TypeDef { kind: TypeDefKind::Option(some), .. } => {
                Ok(format!("{} | null", self.name_of(*some)?))
            }
            other => bail!("a {} has no TypeScript type", other.kind.as_str()),
        }
    }

    fn docs(&mut self, docs: &Docs, indent: &str) -> std::fmt::Result {
        let Some(text) = &docs.contents else { return Ok(()) };
        writeln!(self.text, "{indent}/** {} */", text.replace('\n', &format!("\n{indent} * ")))
    }
}

fn definition(resolve: &Resolve, id: wit_parser::TypeId) -> anyhow::Result<&TypeDef> {
    resolve.types.get(id).context("no such type")
}
