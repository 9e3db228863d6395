//! `[[rules]]`, read into [`Rule`]s.

use super::error::Result;
use super::field::Field;
use super::tool_names::ToolNames;
use super::{Rule, Then, condition};

const VERDICTS: [(&str, Then); 3] =
    [("allow", Then::Allow), ("ask", Then::Ask), ("deny", Then::Deny)];

/// The rules of the top level, or of a Bot.
pub(super) fn of(table: Field, tools: &ToolNames) -> Result<Vec<Rule>> {
    Ok(table.read("rules", |rules| rules.each(|one| rule(one, tools)))?.unwrap_or_default())
}

fn rule(table: Field, tools: &ToolNames) -> Result<Rule> {
    table.only(&["tool", "when", "then"])?;
    Ok(Rule {
        place: table.place(),
        tool: tools.glob(table.need("tool", "\"computer_write\"")?)?,
        when: table.read("when", condition::compile)?,
        then: table.need("then", "\"ask\"")?.choice(&VERDICTS)?,
    })
}
