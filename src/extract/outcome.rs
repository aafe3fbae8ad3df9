//! How a run ended. No line marks the end, and Terraform never logs its exit code.

use crate::tables::{Evidence, Outcome};

/// What something around the run says about its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    ExitCode(i64),
    Passed,
    Failed,
    Cancelled,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is an independent piece of evidence")]
pub struct Signs {
    pub panicked: bool,
    pub interrupted: bool,
    pub has_errors: bool,
    /// Its console printed the summary that ends its command.
    pub has_summary: bool,
    pub walk_failed: bool,
    /// Its command's own walk ran to the end, and there is no console to say more.
    pub walk_completed: bool,
    pub has_unfinished_operations: bool,
    pub has_detailed_exit_code: bool,
    pub verdict: Option<Verdict>,
}

impl Signs {
    pub fn outcome(&self) -> (Outcome, Option<Evidence>) {
        let (outcome, evidence) = match self.verdict {
            _ if self.panicked => (Outcome::Crashed, Evidence::Panic),
            _ if self.interrupted => (Outcome::Interrupted, Evidence::Interrupt),
            _ if self.has_errors => (Outcome::Failed, Evidence::Error),
            // A step can go on after Terraform, and fail for reasons of its own.
            _ if self.has_summary => (Outcome::Succeeded, Evidence::Summary),
            _ if self.walk_failed => (Outcome::Failed, Evidence::Walk),
            _ if self.walk_completed => (Outcome::Succeeded, Evidence::Walk),
            Some(Verdict::Cancelled) => (Outcome::Interrupted, Evidence::Wrapper),
            Some(Verdict::ExitCode(0)) => (Outcome::Succeeded, Evidence::ExitCode),
            Some(Verdict::ExitCode(2)) if self.has_detailed_exit_code => (Outcome::Succeeded, Evidence::ExitCode),
            Some(Verdict::ExitCode(_)) => (Outcome::Failed, Evidence::ExitCode),
            Some(Verdict::Failed) => (Outcome::Failed, Evidence::Wrapper),
            Some(Verdict::Passed) if !self.has_unfinished_operations => (Outcome::Succeeded, Evidence::Wrapper),
            Some(Verdict::Passed) | None => return (Outcome::Unknown, None),
        };
        (outcome, Some(evidence))
    }
}
