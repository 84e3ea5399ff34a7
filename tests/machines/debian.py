import subprocess

from slackwater.sandbox.programs import cache_dir, unpack_from_apt


async def unpacked(name, packages):
    """The folder that holds those Debian packages."""
    prefix = cache_dir() / name
    if not (prefix / ".complete").exists():
        await unpack_from_apt(packages(), prefix)
        (prefix / ".complete").touch()
    return prefix


def kernel_package():
    depends = subprocess.check_output(["apt-cache", "depends", "linux-image-amd64"], text=True)
    return next(word for word in depends.split()[1:] if word.startswith("linux-image-"))
