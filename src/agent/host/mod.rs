//! The agent proper: it answers the server's requests until the server goes, then cleans up.

mod handle;
mod seed;
mod state;
mod strays;
mod tracer;
mod unconfined;

use std::io::Write;

use anyhow::{Result, bail};

use self::state::Host;
use super::frame::Frame;
use super::link::Link;
use super::machine;
use super::protocol::{AgentReply, AgentRequest, GREETING};

/// Serves one session on stdin and stdout.
pub fn serve() -> Result<()> {
    let mut link = Link::stdio()?;
    // On a line of its own, whatever a login shell printed before.
    write!(link, "\n{GREETING}\n")?;
    let mut host = None;
    while let Ok(frame) = link.receive() {
        let reply = answer(&mut host, frame.parse()?, &mut link);
        let reply = reply.unwrap_or_else(|error| AgentReply::Broken(format!("{error:#}")));
        if link.is_lost() || Frame::message(&reply)?.write(&mut link).is_err() {
            break;
        }
    }
    Ok(())
}

fn answer(host: &mut Option<Host>, request: AgentRequest, link: &mut Link) -> Result<AgentReply> {
    let Some(host) = host else {
        let AgentRequest::Open(session) = request else {
            bail!("no session is open");
        };
        link.patience = session.patience;
        return Ok(AgentReply::Opened(host.insert(Host::open(session)?).machine.clone()));
    };
    match request {
        AgentRequest::Open(_) => bail!("a session is already open"),
        AgentRequest::Receive(build, history) => host.receive(build, &history, link)?,
        AgentRequest::ShareDownloads(build) => seed::downloads(&host.workspace, build)?,
        AgentRequest::ShareDependencies(build) => seed::dependencies(&host.workspace, build)?,
        AgentRequest::Dependencies => {
            return Ok(AgentReply::Digest(seed::digest_of_dependencies(&host.workspace)));
        }
        AgentRequest::Separate(separation) => host.separate(separation),
        AgentRequest::BeginTrace => host.begin_trace(),
        AgentRequest::EndTrace(builds) => return host.end_trace(&builds).map(AgentReply::Strays),
        AgentRequest::Save(build, limit) => host.workspace.save(build, limit, link)?,
        AgentRequest::Restore(build) => host.workspace.restore(build, link)?,
        AgentRequest::Run(build, phase, task) => {
            return host.run(build, phase, task, link).map(AgentReply::Ran);
        }
        AgentRequest::Duet { builds, tasks, first } => {
            return host
                .duet(builds, &tasks, first, link)
                .map(|both| AgentReply::Duet(both.into()));
        }
        AgentRequest::Relink(tasks) => host.relink(&tasks, link)?,
        AgentRequest::Inspect(build, path) => {
            return host.inspect(build, &path, link).map(AgentReply::File);
        }
        AgentRequest::Load(build, request, timeout) => {
            return host.request(build, request, timeout, link).map(AgentReply::Ran);
        }
        AgentRequest::Locate => return Ok(AgentReply::Located(machine::locate())),
        AgentRequest::Counters => return Ok(AgentReply::Counters(machine::counters())),
        AgentRequest::Image { with_times } => {
            return Ok(AgentReply::Digest(host.image(with_times)));
        }
        AgentRequest::CheckNetwork => host.check_network()?,
    }
    Ok(AgentReply::Done)
}
