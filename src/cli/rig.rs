//! `benchbot rig`: what exists on EC2, and removing it. Both work without the server or its data.

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::{eprintln, println};
use anyhow::{Result, ensure};

use crate::config::rig::Ec2Rig;
use crate::config::{Operator, RigKind};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
    /// The server's config file, which defines the rigs
    #[arg(long, global = true, value_name = "FILE", default_value = "benchbot.toml")]
    config: PathBuf,
}

#[derive(Clone, Copy, clap::Subcommand)]
enum Action {
    /// List the rigs, and each EC2 instance with its time left and its cost so far
    Status,
    /// Remove every EC2 instance and security group that this server made
    Nuke {
        /// Confirm the removal. Running jobs lose their instances
        #[arg(long)]
        yes: bool,
    },
}

pub fn run(Args { action, config }: Args) -> Result<ExitCode> {
    ensure!(
        !matches!(action, Action::Nuke { yes: false }),
        "this ends every instance of the installation, even in the middle of a job; \
         list them with `benchbot rig status`, or add `--yes` to go ahead"
    );
    let operator = Operator::load(&config)?;
    let mut regions: Vec<&Ec2Rig> = Vec::new();
    for (name, rig) in &operator.rigs {
        if matches!(action, Action::Status) {
            println!("{name}: {}", summary(&rig.kind));
        }
        if let RigKind::Ec2(rig) = &rig.kind
            && !regions.iter().any(|seen| {
                seen.placement >= rig.placement
                    && (&seen.region, &seen.endpoint_url) == (&rig.region, &rig.endpoint_url)
            })
        {
            regions.push(rig);
        }
    }
    let mut code = ExitCode::SUCCESS;
    // Trouble in one region must not leave another's instances running.
    for rig in regions {
        if let Err(error) = super::block_on(cloud::visit(&operator, rig, action)) {
            eprintln!("error: {}: {error:#}", rig.region);
            code = ExitCode::from(2);
        }
    }
    Ok(code)
}

fn summary(kind: &RigKind) -> String {
    match kind {
        RigKind::Local { .. } => "this machine".to_owned(),
        RigKind::Ssh(ssh) => {
            let hosts: Vec<String> = ssh.hosts.iter().map(ToString::to_string).collect();
            format!("SSH to {}", hosts.join(", "))
        }
        RigKind::Ec2(ec2) => {
            format!("up to {} {} in {}", ec2.max_instances, ec2.instance_type, ec2.region)
        }
    }
}

#[cfg(not(feature = "ec2"))]
mod cloud {
    use super::{Action, Ec2Rig, Operator, Result};

    pub async fn visit(_: &Operator, _: &Ec2Rig, _: Action) -> Result<()> {
        anyhow::bail!(crate::rig::NO_EC2)
    }
}

#[cfg(feature = "ec2")]
mod cloud {
    use std::time::Duration;

    use comfy_table::{Table, presets};
    use jiff::Timestamp;

    use super::{Action, Ec2Rig, Operator, Result, RigKind};
    use crate::clock::between;
    use crate::rig::ec2::{Instance, Inventory};

    pub async fn visit(operator: &Operator, rig: &Ec2Rig, action: Action) -> Result<()> {
        let inventory = Inventory::take(rig, operator.github.app_id).await?;
        let (instances, groups) = (inventory.instances.len(), inventory.groups.len());
        println!("{}: {instances} instance(s), {groups} group(s)", rig.region);
        match action {
            Action::Nuke { .. } => inventory.nuke(|id| println!("removed {id}")).await?,
            Action::Status if instances > 0 => {
                let mut table = Table::new();
                table.load_style(presets::NOTHING);
                table.set_header([
                    "Instance",
                    "Rig",
                    "Job",
                    "Type",
                    "State",
                    "Life left",
                    "Cost so far",
                ]);
                table.add_rows(inventory.instances.iter().map(|one| row(operator, one)));
                println!("{}", table.trim_fmt());
            }
            Action::Status => {}
        }
        Ok(())
    }

    fn row(operator: &Operator, instance: &Instance) -> [String; 7] {
        let (tags, now) = (&instance.tags, Timestamp::now());
        let price = match operator.rigs.get(&tags.rig).map(|rig| &rig.kind) {
            Some(RigKind::Ec2(rig)) if instance.instance_type == rig.instance_type => {
                rig.price_per_hour
            }
            Some(RigKind::Ec2(rig)) => rig.loader_price_per_hour,
            _ => None,
        };
        let left = match between(now, tags.deadline).as_secs().div_ceil(60) {
            0 => "overdue".to_owned(),
            minutes => humantime::format_duration(Duration::from_mins(minutes)).to_string(),
        };
        [
            instance.id.clone(),
            tags.rig.escape_debug().to_string(),
            tags.job.map_or("-".to_owned(), |job| job.to_string()),
            instance.instance_type.clone(),
            instance.state.clone(),
            left,
            price
                .map_or("-".to_owned(), |price| format!("{:.2}", instance.cost_so_far(price, now))),
        ]
    }
}
