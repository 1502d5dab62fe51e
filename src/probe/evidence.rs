//! Everything that preflight saw. The checks read nothing else.

use serde::{Deserialize, Serialize};

use super::Survey;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub survey: Survey,
}
