//! `login` and `logout`.

use clap::Args;
use url::Url;

use crate::cli::args::InputFlag;
use crate::cli::context::Context;
use crate::diagnostic::{Diagnostic, Result};
use crate::install::Grant;
use crate::render::text::{GOOD, STRONG};

#[derive(Args)]
#[command(after_help = "Example:\n  settle login registry.example.com")]
pub struct Flags {
    /// The registry's host
    host: String,
    #[command(flatten)]
    input: InputFlag,
}

#[derive(Args)]
pub struct LogoutFlags {
    /// The registry's host
    host: String,
}

pub async fn run(flags: Flags, context: Context) -> Result<()> {
    let context = &context.with_input(&flags.input);
    if !context.may_ask() {
        let detail = "It cannot run while input is turned off. Put the token in a TF_TOKEN_ variable instead.";
        return Err(Diagnostic::error("Login is an interactive command", detail).into());
    }
    let (view, keeper) = (&*context.view, context.installation().token_keeper(&flags.host)?);
    let (host, grant) = (&keeper.host, context.installation().grant(&keeper.host).await?);
    let ask = async |question: &str, secret| {
        let answer = view.terminal.ask(question, secret, &context.interrupt).await?;
        context.interrupt.stop_at_once().map(|()| answer.trim().to_owned())
    };

    view.progress(&format!("settle will ask {host} for a token, through your browser, and keep it in {keeper}.\n"));
    let question = format!("{STRONG}Do you want to proceed?{STRONG:#}\n  Only 'yes' will be accepted to confirm.");
    if ask(&question, false).await? != "yes" {
        return Err(Diagnostic::error("Login cancelled", "Nothing has been changed.").into());
    }
    let show = |page: &Url| {
        view.say(&format!("Open this page, if your browser does not:\n\n    {page}\n"));
        view.terminal.flush();
        crate::os::browser::open(page);
    };
    let token = match grant {
        Grant::Browser(grant) => grant.token(show).await?,
        Grant::Pasted(grant) => {
            show(&grant.page);
            let token = ask(&format!("{STRONG}Make a token there, and paste it.{STRONG:#}"), true).await?;
            view.progress(&format!("The token is that of {}.", grant.account(&token).await?));
            token
        }
    };
    view.report(&keeper.store(&token)?);
    view.say(&format!("{GOOD}Success!{GOOD:#} The token for {host} has been saved."));
    Ok(())
}

pub fn logout(flags: &LogoutFlags, context: &Context) -> Result<()> {
    let keeper = context.installation().token_keeper(&flags.host)?;
    let host = &keeper.host;
    context.view.progress(&if keeper.forget()? {
        format!(
            "Success! The token for {host} is no longer in {keeper}. It stays valid until you revoke it at the host."
        )
    } else {
        format!("No credentials for {host} are stored.")
    });
    Ok(())
}
