//! The agent proper: it answers the server's requests until the server goes, then cleans up.

mod handle;
mod state;

use std::io::Write;

use anyhow::{Result, bail};

use self::state::Host;
use super::frame::Frame;
use super::link::Link;
use super::machine;
use super::protocol::{GREETING, Reply, Request};

/// Serves one session on stdin and stdout.
pub fn serve() -> Result<()> {
    let mut link = Link::stdio()?;
    // On a line of its own, whatever a login shell printed before.
    write!(link, "\n{GREETING}\n")?;
    let mut host = None;
    while let Ok(frame) = link.receive() {
        let reply = answer(&mut host, frame.parse()?, &mut link);
        let reply = reply.unwrap_or_else(|error| Reply::Broken(format!("{error:#}")));
        if link.is_lost() || Frame::message(&reply)?.write(&mut link).is_err() {
            break;
        }
    }
    Ok(())
}

fn answer(host: &mut Option<Host>, request: Request, link: &mut Link) -> Result<Reply> {
    let Some(host) = host else {
        let Request::Open(session) = request else {
            bail!("no session is open");
        };
        link.patience = session.patience;
        return Ok(Reply::Opened(host.insert(Host::open(session)?).machine.clone()));
    };
    match request {
        Request::Open(_) => bail!("a session is already open"),
        Request::Receive(side, history) => host.receive(side, &history, link)?,
        Request::ShareDownloads => host.workspace.share_downloads()?,
        Request::Save(side, limit) => host.workspace.save(side, limit, link)?,
        Request::Restore(side) => host.workspace.restore(side, link)?,
        Request::Run(side, phase, task) => {
            return host.run(side, phase, task, link).map(Reply::Ran);
        }
        Request::Duet { tasks, first } => return host.duet(&tasks, first, link).map(Reply::Duet),
        Request::Inspect(side, path) => return host.inspect(side, &path, link).map(Reply::File),
        Request::Cue(side, cue, timeout) => {
            return host.cue(side, cue, timeout, link).map(Reply::Ran);
        }
        Request::Locate => return Ok(Reply::Located(machine::locate())),
        Request::Counters => return Ok(Reply::Counters(machine::counters())),
        Request::Image { with_times } => return Ok(Reply::Image(host.image(with_times))),
        Request::CheckNetwork => host.check_network()?,
    }
    Ok(Reply::Done)
}
