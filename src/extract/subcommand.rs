//! Terraform's subcommands.

use crate::tables::Walk;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Subcommand {
    Apply,
    Console,
    Destroy,
    Env,
    Fmt,
    ForceUnlock,
    Get,
    Graph,
    Import,
    Init,
    InternalPlugin,
    Login,
    Logout,
    Metadata,
    Modules,
    Output,
    Plan,
    Providers,
    Push,
    Query,
    Refresh,
    Remote,
    Show,
    Stacks,
    State,
    Taint,
    Test,
    Untaint,
    #[strum(serialize = "0.12upgrade")]
    UpgradeTo12,
    #[strum(serialize = "0.13upgrade")]
    UpgradeTo13,
    Validate,
    Version,
    Workspace,
}

use Subcommand::*;

impl Subcommand {
    pub fn takes_parallelism(self) -> bool {
        matches!(self, Plan | Apply | Destroy | Refresh)
    }

    /// True if a wrapper such as Terragrunt runs `init` before it.
    pub fn needs_init(self) -> bool {
        matches!(self, Plan | Apply | Destroy | Validate)
    }

    /// True if the end of `walk` is the end of its work.
    pub fn ends_with(self, walk: Walk) -> bool {
        matches!(
            (self, walk),
            (Plan, Walk::Plan | Walk::PlanDestroy)
                | (Apply | Destroy, Walk::Apply | Walk::Destroy)
                | (Validate, Walk::Validate)
                | (Refresh, Walk::Refresh)
                | (Import, Walk::Import)
        )
    }
}
