//! What a sample's commands print: the log, and the output that was asked for.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::io::{PipeReader, PipeWriter, Read, Seek, Write};
use std::os::unix::net::UnixStream;

use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use regex::bytes::{Regex, RegexBuilder};

use crate::agent::frame;
use crate::agent::frame::{Frame, Kind};
use crate::agent::protocol::MAX_OUTPUT;

const TAIL: usize = 8 << 10;
const CUT: &str = "\n[The log has reached the rig's `max_log`, and the rest is left out.]\n";

/// The runner keeps the writing end too, so that every command of the sample can be given it.
pub struct Pipe {
    pub reader: PipeReader,
    pub writer: PipeWriter,
}

impl Pipe {
    fn new() -> io::Result<Pipe> {
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Pipe { reader, writer })
    }
}

pub struct Streams {
    pub log: Pipe,
    pub stdout: Pipe,
    tail: VecDeque<u8>,
    log_allowance: u64,
    /// The output is kept in a file, where it adds nothing to the runner's memory.
    output: Option<File>,
    output_size: u64,
    /// A pattern to look for in the log, and whether it has been seen.
    pub alarm: Option<Regex>,
    pub alarmed: bool,
}

impl Streams {
    pub fn new(log_allowance: u64) -> io::Result<Streams> {
        Ok(Streams {
            log: Pipe::new()?,
            stdout: Pipe::new()?,
            tail: VecDeque::new(),
            log_allowance,
            output: None,
            output_size: 0,
            alarm: None,
            alarmed: false,
        })
    }

    pub fn watching(pattern: Option<&str>) -> io::Result<Streams> {
        let alarm = pattern.map(|pattern| RegexBuilder::new(pattern).multi_line(true).build());
        Ok(Streams { alarm: alarm.transpose().map_err(io::Error::other)?, ..Streams::new(0)? })
    }

    /// Reads at most what a full pipe holds, since a living writer could keep it going for ever.
    pub fn drain(&mut self, host: &mut UnixStream) -> io::Result<()> {
        for _ in 0..64 {
            if !self.pump(host)? {
                break;
            }
        }
        Ok(())
    }

    /// Takes a little from each pipe. False when both were empty.
    pub fn pump(&mut self, host: &mut UnixStream) -> io::Result<bool> {
        let mut buffer = [0; 16 << 10];
        let logged = self.log.reader.read(&mut buffer).unwrap_or(0);
        self.note(&buffer[..logged], host)?;
        let printed = self.stdout.reader.read(&mut buffer).unwrap_or(0);
        self.note(&buffer[..printed], host)?;
        self.keep(&buffer[..printed])?;
        Ok(logged + printed > 0)
    }

    /// Adds to the output.
    fn keep(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.output_size += bytes.len() as u64;
        if bytes.is_empty() || self.overflowed() {
            return Ok(());
        }
        let file = match &mut self.output {
            Some(file) => file,
            none => none.insert(memfd_create("output", MFdFlags::MFD_CLOEXEC)?.into()),
        };
        file.write_all(bytes)
    }

    /// Adds to the kept end of the log, without passing it on.
    fn add(&mut self, bytes: &[u8]) {
        self.tail.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
        self.tail.drain(..self.tail.len().saturating_sub(TAIL));
    }

    pub fn tail(&mut self) -> String {
        String::from_utf8_lossy(self.tail.make_contiguous()).into_owned()
    }

    /// Adds to the log, and passes it on.
    pub fn note(&mut self, bytes: &[u8], host: &mut UnixStream) -> io::Result<()> {
        if let Some(alarm) = self.alarm.as_ref().filter(|_| !bytes.is_empty()) {
            // A line may arrive in pieces.
            let begun = self.tail.make_contiguous().rsplit(|byte| *byte == b'\n').next();
            self.alarmed |= alarm.is_match(&[begun.unwrap_or_default(), bytes].concat());
        }
        self.add(bytes);
        let passed = bytes.len().min(self.log_allowance as usize);
        if passed > 0 {
            Frame::new(Kind::Log, &bytes[..passed]).write(host)?;
            self.log_allowance -= passed as u64;
            if self.log_allowance == 0 {
                Frame::new(Kind::Log, CUT).write(host)?;
            }
        }
        Ok(())
    }

    pub fn overflowed(&self) -> bool {
        self.output_size > MAX_OUTPUT.0
    }

    /// None if there is more than `limit`.
    pub fn output_text(&mut self, limit: u64) -> io::Result<Option<String>> {
        let mut bytes = Vec::new();
        if let Some(file) = &mut self.output {
            file.rewind()?;
            file.take(limit).read_to_end(&mut bytes)?;
        }
        Ok((self.output_size <= limit).then(|| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Adds a file to the output. After another file it starts on a new line, without a byte order mark.
    pub fn append(&mut self, mut file: File) -> io::Result<()> {
        let (mut buffer, mut is_joint) = ([0; 16 << 10], self.output_size > 0);
        while let length @ 1.. = file.read(&mut buffer)?
            && !self.overflowed()
        {
            let mut bytes = &buffer[..length];
            if std::mem::take(&mut is_joint) {
                self.keep(b"\n")?;
                bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
            }
            self.keep(bytes)?;
        }
        Ok(())
    }

    /// Sends the output, and gives the end of the log.
    pub fn finish(mut self, host: &mut UnixStream) -> io::Result<String> {
        if !self.overflowed()
            && let Some(file) = &mut self.output
        {
            file.rewind()?;
            frame::send_stream(file.take(self.output_size), host)?;
        }
        Ok(self.tail())
    }
}
