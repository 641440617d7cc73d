//! The agent's line to the server, which notices when the server has gone quiet.

use std::fs::File;
use std::io;
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::PollFlags;

use super::frame::{Frame, Kind};
use super::sys;

pub struct Link {
    input: File,
    output: File,
    pub patience: Option<Duration>,
    heard: Instant,
    lost: bool,
}

impl Link {
    pub fn stdio() -> io::Result<Link> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        fcntl(&output, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Link {
            input: io::stdin().as_fd().try_clone_to_owned()?.into(),
            output,
            patience: None,
            heard: Instant::now(),
            lost: false,
        })
    }

    /// Whether the server has hung up or gone quiet.
    pub fn is_lost(&self) -> bool {
        self.lost
    }

    /// The next frame that is not a heartbeat.
    pub fn receive(&mut self) -> io::Result<Frame> {
        loop {
            let frame = Frame::read(self)?;
            if frame.kind != Kind::Heartbeat {
                return Ok(frame);
            }
        }
    }

    /// Copies the stream that follows a request. It reads to the end even if `to` fails.
    pub fn receive_stream(&mut self, to: &mut impl Write) -> io::Result<()> {
        let mut written = Ok(());
        loop {
            let chunk = self.receive()?.payload;
            if chunk.is_empty() {
                return written;
            }
            written = written.and_then(|()| to.write_all(&chunk));
        }
    }

    /// Waits until `fd` is readable, or gives false at `deadline`. Fails once the server is gone.
    pub fn wait_for(&mut self, fd: BorrowedFd<'_>, deadline: Instant) -> io::Result<bool> {
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let quiet = self.patience.map(|most| most.saturating_sub(self.heard.elapsed()));
            let watched = [self.input.as_fd(), fd].map(|fd| (fd, PollFlags::POLLIN));
            match sys::ready(watched, Some(quiet.map_or(left, |quiet| quiet.min(left))))? {
                // The server says nothing but heartbeats while it waits for a reply.
                [true, _] => drop(Frame::read(self)?),
                _ if quiet.is_some_and(|quiet| quiet.is_zero()) => return Err(self.lose()),
                [_, true] => return Ok(true),
                _ if left.is_zero() => return Ok(false),
                _ => {}
            }
        }
    }

    fn lose(&mut self) -> io::Error {
        self.lost = true;
        io::Error::other("the server is gone")
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if sys::ready([(self.input.as_fd(), PollFlags::POLLIN)], self.patience)? == [true]
            && let Ok(length @ 1..) = self.input.read(buffer)
        {
            self.heard = Instant::now();
            return Ok(length);
        }
        Err(self.lose())
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            let full = match self.output.write(bytes) {
                Ok(length) => return Ok(length),
                Err(error) => error.kind() == io::ErrorKind::WouldBlock,
            };
            let room = [(self.output.as_fd(), PollFlags::POLLOUT)];
            if !full || sys::ready(room, self.patience)? == [false] {
                return Err(self.lose());
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
