//! The names of tools, which every provider has to take.

use super::Digest;

const MAX_NAME: usize = 64;

/// Whether every provider takes `name` for a tool.
pub fn is_valid_name(name: &str) -> bool {
    (1..=MAX_NAME).contains(&name.len()) && name.chars().all(is_name_char)
}

/// Whether `c` may stand in a tool's name, which is also what options and headers are made of.
pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '-'
}

/// `<source>_<tool>`, made to fit. Where that loses letters, a digest keeps names apart.
pub fn full_name(source: &str, tool: &str) -> String {
    let whole = format!("{source}_{tool}");
    let name: String = whole.chars().map(|c| if is_name_char(c) { c } else { '_' }).collect();
    if name.len() <= MAX_NAME && whole.is_ascii() {
        return name;
    }
    format!("{name:.*}_{:.8}", MAX_NAME - 9, Digest::of(&whole).to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_made_to_fit_and_stay_apart() {
        assert_eq!(full_name("crm", "accounts.list"), "crm_accounts_list");
        let long = "x".repeat(80);
        let tools = [format!("{long}1"), format!("{long}2"), "検索".into(), "削除".into()];
        let names: Vec<_> = tools.iter().map(|tool| full_name("crm", tool)).collect();
        assert!(names.iter().all(|name| is_valid_name(name)), "{names:?}");
        assert!(names[0] != names[1] && names[2] != names[3], "{names:?}");
    }
}
