//! A table as an operator names it: by its id, or as `database.table`.

use std::str::FromStr;

use anyhow::Context;
use weir_base::text::quoted;
use weir_fluss::names;
use weir_zookeeper::client::Session;

#[derive(Clone, Debug)]
pub(super) enum TableArg {
    Id(u64),
    Name(String),
}

impl FromStr for TableArg {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.parse() {
            Ok(id) => Ok(Self::Id(id)),
            Err(_) if text.contains('.') => Ok(Self::Name(text.to_owned())),
            Err(_) => Err("give the table's id, or its name as DATABASE.TABLE"),
        }
    }
}

impl TableArg {
    pub(super) async fn id(&self, session: &Session) -> anyhow::Result<u64> {
        match self {
            Self::Id(id) => Ok(*id),
            Self::Name(name) => names::id_of(session, name).await?.with_context(|| {
                let (name, root) = (quoted(name), quoted(&session.options().fluss_root));
                format!("there is no table {name} under {root}: check its name, and `--root`")
            }),
        }
    }
}
