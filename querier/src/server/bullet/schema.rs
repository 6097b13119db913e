//! Bullet's schema: a list of fields, each with one of its types.

use serde::{Deserialize, Serialize};

const PRIMITIVES: [&str; 6] = ["BOOLEAN", "INTEGER", "LONG", "FLOAT", "DOUBLE", "STRING"];
const CONTAINERS: [&str; 5] = ["", "_MAP", "_LIST", "_MAP_MAP", "_MAP_LIST"];

/// What `/columns` tells.
pub(crate) struct Schema {
    /// With `None`, it tells the fields that the default stream's records have had.
    pub(super) fields: Option<Vec<Field>>,
    pub(super) version: String,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Field {
    #[serde(flatten)]
    pub(super) key: Key,
    pub(super) r#type: String,
    /// The keys of a map, of the maps in a map, and of the maps in a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_fields: Option<Vec<Key>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_sub_fields: Option<Vec<Key>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) sub_list_fields: Option<Vec<Key>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Key {
    pub(super) name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) description: Option<String>,
}

impl Schema {
    /// The schema in the text of one of Bullet's files, or with none the fields that are seen.
    pub(crate) fn new(file: Option<&str>, version: String) -> anyhow::Result<Self> {
        let read = |text: &str| serde_json::from_str::<Vec<Field>>(text.trim_start_matches('\u{feff}'));
        let fields = file.map(read).transpose()?;
        for Field { key, r#type, .. } in fields.iter().flatten() {
            let mut containers = PRIMITIVES.iter().filter_map(|primitive| r#type.strip_prefix(primitive));
            anyhow::ensure!(
                containers.any(|container| CONTAINERS.contains(&container)),
                "the field {:?} has the type {type:?}; write one of {}, alone or with one of {}",
                key.name,
                PRIMITIVES.join(", "),
                CONTAINERS[1..].join(", "),
            );
        }
        Ok(Self { fields, version })
    }
}
