//! Tests of the configuration loader. A [`Project`] is a folder to load files from.

mod errors;
mod file;
mod flags;
mod mcp;
mod secrets;

use std::fs;
use std::path::PathBuf;

use bothy::config::{Config, ConfigError};
use tempfile::TempDir;

const SAMPLE: &str = include_str!("sample.toml");
const SAMPLE_SERVERS: &str = include_str!("sample.json");

struct Project {
    root: PathBuf,
    _folder: TempDir,
}

impl Project {
    /// A folder with the files that [`SAMPLE`] names.
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let project = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        project.write("mcp.json", SAMPLE_SERVERS);
        project.write("accounts/ada.txt", "");
        project
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn try_load(&self, toml: &str, variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
        Config::load(&self.write("bothy.toml", toml), &env(variables))
    }

    #[track_caller]
    fn load(&self, toml: &str, variables: &[(&str, &str)]) -> Config {
        self.try_load(toml, variables).unwrap_or_else(|error| panic!("{error}"))
    }

    #[track_caller]
    fn error(&self, toml: &str, variables: &[(&str, &str)]) -> String {
        self.try_load(toml, variables).expect_err(toml).to_string()
    }
}

fn env(variables: &[(&str, &str)]) -> impl Fn(&str) -> Option<String> {
    |name| variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
}

fn rule(when: &str) -> String {
    format!("[[rules]]\ntool = '*'\nwhen = '''{when} '''\nthen = 'ask'")
}
