"""Makes the files of a release.

python3 packaging/release.py pack BINARY TARGET FOLDER      for each target
python3 packaging/release.py finish FOLDER REPOSITORY_URL   once all are in FOLDER
"""

import hashlib
import json
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
VERSION: str = tomllib.loads((ROOT / "Cargo.toml").read_text("utf-8"))["package"]["version"]
SERVER = json.loads((HERE / "server.json").read_text("utf-8"))
# By a word of the target, what an MCP bundle calls the system.
PLATFORMS = {"linux": "linux", "darwin": "darwin", "windows": "win32"}


def manifest(program: str, platform: str) -> str:
    """What a desktop host needs to know of an MCP bundle."""
    project = {
        "type": "directory",
        "title": "Project",
        "description": "The folder whose files, personas and sessions roundtable works with",
        "required": True,
    }
    start = {
        "command": "${__dirname}/" + program,
        "args": ["serve", "--project", "${user_config.project}"],
        "env": {"ROUNDTABLE_TOOLSETS": "core"},
    }
    fields = {
        "manifest_version": "0.3",
        "name": "roundtable",
        "version": VERSION,
        "description": SERVER["description"],
        "author": {"name": "The roundtable contributors"},
        "license": "MIT",
        "server": {"type": "binary", "entry_point": program, "mcp_config": start},
        "user_config": {"project": project},
        "compatibility": {"platforms": [platform]},
    }
    return json.dumps(fields, indent=2)


def pack(binary: Path, target: str, folder: Path) -> None:
    """Writes the archive and the MCP bundle of one target."""
    platform = next((name for word, name in PLATFORMS.items() if word in target), None)
    if platform is None:
        sys.exit(f"{target} is no target for {', '.join(PLATFORMS)}. Give a Rust triple.")
    program = "roundtable.exe" if platform == "win32" else "roundtable"
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / f"roundtable-{target}.tar.gz", "w:gz", dereference=True) as archive:
        archive.add(binary, program)
        archive.add(ROOT / "LICENSE", "LICENSE")
    with zipfile.ZipFile(folder / f"roundtable-{target}.mcpb", "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.write(binary, program)
        bundle.write(ROOT / "LICENSE", "LICENSE")
        bundle.writestr("manifest.json", manifest(program, platform))


def sha256(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def finish(folder: Path, repository: str) -> None:
    """Adds the install script, the registry's entry and the checksums."""
    bundles = sorted(folder.glob("*.mcpb"))
    if not bundles:
        sys.exit(f"{folder} has nothing to release. Run `pack` first.")
    files = f"{repository}/releases/download/v{VERSION}"
    script = (HERE / "install.sh").read_text("utf-8")
    (folder / "install.sh").write_text(script.replace("\nfrom=\n", f"\nfrom={files}\n"), "utf-8")
    packages = [
        SERVER["packages"][0] | {"identifier": f"{files}/{it.name}", "fileSha256": sha256(it)}
        for it in bundles
    ]
    server = SERVER | {
        "name": SERVER["name"].replace("OWNER", repository.split("/")[-2]),
        "version": VERSION,
        "repository": {"url": repository, "source": "github"},
        "packages": packages,
    }
    (folder / "server.json").write_text(json.dumps(server, indent=2) + "\n", "utf-8")
    sums = folder / "SHA256SUMS"
    others = sorted(file for file in folder.iterdir() if file != sums)
    sums.write_text("".join(f"{sha256(file)}  {file.name}\n" for file in others), "utf-8")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["pack", binary, target, folder]:
            pack(Path(binary), target, Path(folder))
        case ["finish", folder, repository]:
            finish(Path(folder), repository.rstrip("/"))
        case _:
            sys.exit(__doc__)
