//! A case as a Bash script for the lab. The harness runs the same text that it prints.

use sandaudit_lab::world;
use shell_words::join;

use crate::case::Case;
use crate::kinds::Plant;
use crate::runtime::{self, Bind};
use crate::scene::{PINNED_DIRECTORIES, PINNED_FILES, Scene};
use crate::way::{WORKSPACE, Way};

const AS_USER: &str = "setpriv --reuid 1000 --regid 1000 --clear-groups";

pub struct Script {
    pub text: String,
    /// The directory in the lab where it leaves its results.
    pub results: String,
    pub plant: Plant,
}

impl Script {
    /// Scripts of different workers can run side by side. `flags` are for `sandaudit audit`.
    pub fn new(case: &Case, worker: usize, flags: &[String]) -> Self {
        let name = format!("mutate{worker}");
        let mut scene = Scene::new(case, worker, format!("/tmp/{name}"));
        let plant = (case.kind.plant)(&mut scene);
        scene.write("policy.toml", &scene.policy.to_toml());
        let image = image(&mut scene, &name);
        let lines = [
            format!("# {case}\n# Save this as case.sh, and run: {}\n{{", lab_command(case)),
            format!("T={}\n{}{}\n", scene.root, include_str!("../scripts/prelude.sh"), workspace()),
            format!("# What is planted.\n{}\n", scene.setup.join("\n")),
            format!("SANDBOX=(\n  {}\n)", arguments(&scene, image).join("\n  ")),
            commands(&scene, flags),
            format!("proof() {{\n{}\n}}\n", plant.proof),
            // Bash reads the script from standard input, which no command in it may consume.
            format!("{}}} </dev/null\n", include_str!("../scripts/ending.sh")),
        ];
        Self { text: lines.join("\n"), results: format!("{}/out", scene.root), plant }
    }
}

fn lab_command(case: &Case) -> String {
    let image = runtime::image(case.has_debian);
    let engine = case.runtime.engine().map(|engine| format!("--{engine} --image {image} "));
    format!("cargo xtask lab {}-- bash -s < case.sh", engine.unwrap_or_default())
}

fn workspace() -> String {
    let (directories, files) = (join(PINNED_DIRECTORIES), join(PINNED_FILES));
    format!("(cd project; mkdir -p {directories}; touch {files}; chown -R 1000:1000 .)")
}

/// Names the sandbox's image, and makes it if it is the case's own.
fn image(scene: &mut Scene, name: &str) -> Option<String> {
    let engine = scene.case.runtime.engine()?;
    if scene.case.way != Way::Image {
        return Some(runtime::image(scene.case.has_debian).to_string());
    }
    let changes = scene.image_changes.iter().map(String::as_str).chain(["ENV PATH=/usr/bin"]);
    let changes = join(changes.flat_map(|change| ["--change", change]));
    scene.setup.extend([
        include_str!("../scripts/image.sh").trim_end().into(),
        format!("tar --create -C image . | {engine} import {changes} - lab/{name} >/dev/null"),
        format!("CLEAN_UP='{engine} rmi lab/{name} >/dev/null'"),
    ]);
    Some(format!("lab/{name}"))
}

fn arguments(scene: &Scene, image: Option<String>) -> Vec<String> {
    let Case { runtime, has_debian, way, .. } = *scene.case;
    let bind = |below: &str, bind| {
        runtime.bind(
            &format!("{}/project{below}", scene.root),
            &format!("{WORKSPACE}{below}"),
            bind,
        )
    };
    let pinned = PINNED_DIRECTORIES.into_iter().chain(PINNED_FILES);
    let pinned = pinned.filter(|name| scene.unpinned != Some(name));
    let clears_variables = runtime.engine().is_none() && way != Way::Inherited;
    let mut arguments = Vec::from_iter(scene.wrapper.clone());
    arguments.push(runtime.base_arguments(has_debian));
    // A shrunken case may be in another runtime.
    let configuration = scene.case.configuration.filter(|it| it.runtime == runtime);
    arguments.extend(configuration.map(|it| it.options.into()));
    arguments.extend(runtime.engine().map(|_| format!("--network {}", scene.network)));
    arguments.extend(clears_variables.then(|| "--clearenv".into()));
    arguments.push(bind("", Bind::ReadWrite));
    arguments.extend(pinned.map(|name| bind(&format!("/{name}"), Bind::ReadOnly)));
    arguments.extend(scene.options.iter().cloned().chain(image));
    arguments
}

/// The arrays that `ending.sh` builds its two commands from.
fn commands(scene: &Scene, flags: &[String]) -> String {
    let Case { runtime, has_debian, .. } = *scene.case;
    let (user, probe) = match runtime.engine() {
        Some(_) => ("", ""),
        None => (AS_USER, "--ro-bind '{probe}' /probe /probe"),
    };
    let shell = if has_debian || runtime.engine().is_some() { "sh" } else { "/bin/busybox sh" };
    let (path, home, variables) = (world::PATH, world::HOME, join(&scene.launcher_variables));
    format!(
        "LAUNCHER=({user} env -i PATH={path} HOME={home} {variables})\n\
         AUDIT=({} {}) PROBE=({probe})\n\
         RUN=({}) SHELL_IN_SANDBOX=({shell})\n",
        runtime.target(),
        join(flags),
        runtime.run(),
    )
}
