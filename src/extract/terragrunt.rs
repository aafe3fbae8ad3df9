//! What Terragrunt's own lines say, and the names of its units.

use std::sync::LazyLock;

use regex::Regex;

use super::outcome::Verdict;

pub enum Said<'a> {
    RunningCommand(&'a str),
    /// The folder that `run-all` started in.
    StackAt(&'a str),
    Finished(Verdict),
    ConfigIn(&'a str),
    Retrying,
    Version(&'a str),
    Other,
}

impl<'a> Said<'a> {
    pub fn read(message: &'a str) -> Self {
        let first_line = message.lines().next().unwrap_or_default();
        let after = |words: &[&str]| words.iter().find_map(|words| first_line.strip_prefix(words));
        if let Some(command) = after(&["Running command: "]) {
            Self::RunningCommand(command)
        } else if let Some(rest) = after(&["Stack at ", "The stack at "]) {
            Self::StackAt(rest.split(" will be processed").next().unwrap_or(rest).trim_end_matches(':'))
        } else if let Some(version) = after(&["Terraform version: ", "terraform version: ", "tofu version: "]) {
            Self::Version(version.trim())
        } else if let Some((folder, _)) =
            after(&["Reading Terragrunt config file at "]).and_then(|file| file.rsplit_once('/'))
        {
            Self::ConfigIn(folder)
        } else if first_line.starts_with("Dependency ") {
            Self::Other
        } else if first_line.contains(" has finished successfully") {
            Self::Finished(Verdict::Passed)
        } else if first_line.contains(" has finished with an error") || first_line.contains("invocation failed in ") {
            Self::Finished(Verdict::Failed)
        } else if after(&["Encountered an error eligible for retrying", "Encountered retryable error"]).is_some() {
            Self::Retrying
        } else {
            Self::Other
        }
    }
}

/// A unit's folder, without the parts that differ from job to job. None for the job's own folder.
pub fn unit_name(folder: &str, roots: &[&str]) -> Option<String> {
    static CHECKOUT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^.*?/(?:_?work/[^/]+/[^/]+|a/[^/]+/[^/]+|__w/[^/]+/[^/]+|github/workspace|workspace/[^/]+|repos/[^/]+/[^/]+/[0-9]+/[^/]+|src[0-9]+/src|circleci/project)(?:/|$)").unwrap()
    });
    let folder = folder.replace('\\', "/");
    let folder = folder.split("/.terragrunt-cache").next().unwrap_or_default();
    let is_absolute = folder.starts_with('/') || folder.get(1..3) == Some(":/");
    let below_root = |root: &&str| {
        folder.strip_prefix(root).filter(|rest| root.len() > 1 && (rest.is_empty() || rest.starts_with('/')))
    };
    let relative = match is_absolute
        .then(|| roots.iter().find_map(below_root).or_else(|| Some(&folder[CHECKOUT.find(folder)?.end()..])))
    {
        None => folder,
        Some(Some(relative)) => relative,
        // With no known root, the last folders are the ones that name the unit.
        Some(None) => folder.rmatch_indices('/').nth(1).map_or(folder, |(slash, _)| &folder[slash..]),
    };
    let steps: Vec<_> =
        relative.split('/').filter(|step| !matches!(*step, "" | "." | ".." | ".terragrunt-cache")).collect();
    (!steps.is_empty() && super::command::is_literal(relative)).then(|| steps.join("/"))
}
