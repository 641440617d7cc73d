//! Deliveries from 64 connections, each sent as soon as the one before it is answered.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::{Buf, Bytes};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::payloads::{Payloads, Signed};

const CONNECTIONS: usize = 64;
const SPAN: Duration = Duration::from_secs(3);

pub struct Acknowledged {
    pub per_second: f64,
    /// The ids of those that had to be stored.
    pub to_store: Vec<String>,
}

/// On a thread of its own, so that the stand-in's work does not slow the sender.
pub fn send(address: SocketAddr, payloads: &Payloads, store_one_in: usize) -> Result<Acknowledged> {
    let (sent, to_store) = (Cell::new(0), RefCell::new(Vec::new()));
    let began = Instant::now();
    let connection = async |_| {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let mut stream = BufReader::new(stream);
        while began.elapsed() < SPAN {
            let number: usize = sent.replace(sent.get() + 1);
            let id = format!(
                "{:032x}",
                (number as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
            );
            if number.is_multiple_of(store_one_in) {
                deliver(&mut stream, &id, payloads.to_store(number / store_one_in)).await?;
                to_store.borrow_mut().push(id);
            } else {
                deliver(&mut stream, &id, payloads.idle(number - number / store_one_in)).await?;
            }
        }
        anyhow::Ok(())
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let all = futures::future::try_join_all((0..CONNECTIONS).map(connection));
        tokio::time::timeout(10 * SPAN, all).await?
    })?;
    Ok(Acknowledged {
        per_second: sent.get() as f64 / began.elapsed().as_secs_f64(),
        to_store: to_store.into_inner(),
    })
}

/// Plain HTTP, since a client library would take much of the processor from the server.
async fn deliver(stream: &mut BufReader<TcpStream>, id: &str, signed: Signed) -> Result<()> {
    let Signed { event, body, signature } = signed;
    let head = format!(
        "POST /webhook HTTP/1.1\r\nhost: bot\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\
         x-github-event: {event}\r\nx-github-delivery: {id}\r\nx-hub-signature-256: {signature}\r\n\r\n",
        body.len()
    );
    stream.write_all_buf(&mut Bytes::from(head).chain(body)).await?;
    let mut answer = String::new();
    while !answer.ends_with("\r\n\r\n") {
        ensure!(stream.read_line(&mut answer).await? > 0, "the server hung up");
    }
    ensure!(answer.starts_with("HTTP/1.1 202"), "not acknowledged: {answer}");
    let length = answer.lines().find_map(|line| line.strip_prefix("content-length: "));
    stream.read_exact(&mut vec![0; length.context("no length")?.parse()?]).await?;
    Ok(())
}
