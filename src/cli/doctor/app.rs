//! The App as GitHub has it: key, permissions, events, installations and deliveries.

use super::checks::{Diagnosis, Problem, problem};
use crate::config::Operator;
use crate::github::manifest::{Level, Manifest};
use crate::github::settings::{Grant, Hook, Installation};
use crate::github::{Attempt, Error, GitHub};

pub const NEW_KEY: &str =
    "generate a private key in the App's settings and save it as `private_key_file`";

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let fix = "check `api_url` in the config; if it is right, run this again later".into();
        Problem { what: error.to_string(), fix }
    }
}

pub async fn examine(config: &Operator, github: &GitHub, report: &mut impl FnMut(&str, Diagnosis)) {
    let app = match github.grant().await {
        Ok(app) => app,
        Err(error @ (Error::Limited(_) | Error::Unavailable(_))) => {
            return report("key", Err(error.into()));
        }
        Err(error) => {
            let fix =
                format!("check `app_id`, `api_url` and the clock; if those are right, {NEW_KEY}");
            return report("key", problem(error, fix));
        }
    };
    report("key", Ok(format!("accepted for {}", app.html_url)));
    report("permissions", permissions(&app));
    report("events", events(&app));
    match github.installations().await {
        Ok(installations) => {
            for account in &config.github.accounts {
                report(&format!("account {account}"), installed(account, &installations, &app));
            }
        }
        Err(error) => report("accounts", Err(error.into())),
    }
    let hook = github.hook().await.map_err(Problem::from);
    report("webhook", hook.and_then(|hook| webhook(hook, config.public_url.as_deref())));
    let recent = github.recent_deliveries().await.map_err(Problem::from);
    report("deliveries", recent.and_then(|recent| deliveries(&recent)));
}

fn lacking_permissions(grant: &Grant) -> Vec<String> {
    let wanted = Manifest::built_in().default_permissions;
    let name =
        |(name, level)| format!("{name}: {}", if level == Level::Read { "read" } else { "write" });
    grant.permissions.lacking(&wanted).into_iter().map(name).collect()
}

fn lacking_events(grant: &Grant) -> Vec<String> {
    let mut wanted = Manifest::built_in().default_events;
    // `checks: write` brings this one by itself.
    wanted.retain(|event| event != "check_run" && !grant.events.contains(event));
    wanted
}

fn permissions(app: &Grant) -> Diagnosis {
    match lacking_permissions(app).join(", ") {
        lacking if lacking.is_empty() => Ok("all that are needed".into()),
        lacking => problem(
            format!("the App lacks {lacking}, so GitHub will refuse some of benchbot's calls"),
            "grant it under \"Permissions & events\" in the App's settings, then accept it for each installation",
        ),
    }
}

fn events(app: &Grant) -> Diagnosis {
    match lacking_events(app).join(", ") {
        lacking if lacking.is_empty() => Ok("all that are needed".into()),
        lacking => problem(
            format!("the App is not sent {lacking} events, so benchbot will not react to them"),
            "subscribe to them under \"Permissions & events\" in the App's settings",
        ),
    }
}

fn installed(login: &str, installations: &[Installation], app: &Grant) -> Diagnosis {
    let login = login.trim_start_matches('@');
    let mut accounts = installations.iter().filter_map(|found| Some((found, found.account()?)));
    let Some((installation, account)) =
        accounts.find(|(_, account)| account.login.eq_ignore_ascii_case(login))
    else {
        let mut fix = format!("install it at {}/installations/new", app.html_url);
        if app.owner().is_some_and(|owner| !owner.eq_ignore_ascii_case(login)) {
            fix += ". Only its owner can install a private App: first make it public, under \"Advanced\" in its settings";
        }
        return problem("the App is not installed on this account, so it sees no repository", fix);
    };
    let page = &installation.grant.html_url;
    if installation.suspended_at.is_some() {
        let what = "the installation is suspended, so GitHub sends no events and refuses all calls";
        return problem(what, format!("unsuspend it at {page}"));
    }
    // What the App itself lacks is reported once, above. A person's account has no members.
    let unasked = lacking_permissions(app);
    let mut lacking = lacking_permissions(&installation.grant);
    lacking.retain(|name| {
        !unasked.contains(name) && (account.kind != "User" || !name.starts_with("members"))
    });
    if !lacking.is_empty() {
        let lacking = lacking.join(", ");
        let what = format!("the installation has not accepted {lacking}, so some calls will fail");
        return problem(what, format!("review the App's request at {page}"));
    }
    Ok("installed".into())
}

fn webhook(hook: Hook, public_url: Option<&str>) -> Diagnosis {
    let url = hook.url.unwrap_or_default();
    let wanted = format!("{}/webhook", public_url.unwrap_or("https://THIS_SERVER"));
    if !url.ends_with("/webhook") || public_url.is_some() && !url.eq_ignore_ascii_case(&wanted) {
        return problem(
            format!("GitHub sends its webhooks to \"{url}\", which is not this server's address"),
            format!("set \"Webhook URL\" in the App's settings to {wanted}, or fix `public_url`"),
        );
    }
    if hook.content_type.as_deref() != Some("json") {
        return problem(
            "GitHub sends its webhooks as forms, and benchbot reads only JSON",
            "as the App, call `PATCH /app/hook/config` in GitHub's API with `content_type` set to `json`",
        );
    }
    Ok(url)
}

/// Only the newest decides, since the server fetches what it missed earlier.
fn deliveries(recent: &[Attempt]) -> Diagnosis {
    let Some(newest) = recent.first() else {
        return Ok("GitHub has sent no webhook yet; comment `/bench help` on a pull request, then run this again".into());
    };
    let arrived = |delivery: &&Attempt| (200..300).contains(&delivery.status_code);
    let fix = match newest.status_code {
        200..300 => {
            let (good, all) = (recent.iter().filter(arrived).count(), recent.len());
            return Ok(format!("the newest webhook arrived, as did {good} of the last {all}"));
        }
        401 => "make `webhook_secret_file` and the webhook secret in the App's settings the same",
        413 => "let your reverse proxy accept requests of up to 25 MB",
        300..500 => {
            "have your reverse proxy pass POST /webhook unchanged to the `listen` address, with no redirect or login"
        }
        500 | 503 | 507 => "look at the server's log, and at its free disk space",
        _ => {
            "start `benchbot serve`, and check that `public_url` leads to the `listen` address from the internet"
        }
    };
    let Attempt { delivered_at, status, .. } = newest;
    let what = format!("the newest webhook ({delivered_at}) did not reach benchbot: {status}");
    problem(what, format!("{fix}; then comment on a pull request to try again"))
}
