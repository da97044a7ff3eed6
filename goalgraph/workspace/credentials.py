"""Credential stores are the places where tools keep the user's logins. This finds them."""

import os
import pwd
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache, reduce
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from goalgraph.workspace.folders import entries_of

_STORES = """
    ~/.ssh ~/.gnupg ~/.netrc ~/_netrc ~/.authinfo ~/.git-credentials ~/.password-store ~/.env ~/.secrets ~/.pgpass
    ~/.pg_service.conf ~/.my.cnf ~/.mylogin.cnf ~/.pypirc ~/.vault-token ~/.aws ~/.azure ~/.oci ~/.boto ~/.s3cfg
    ~/.gsutil ~/.kube ~/.docker/config.json ~/.dockercfg ~/.terraform.d/credentials.tfrc.json ~/.fly/config.yml
    ~/.pulumi/credentials.json ~/.databrickscfg ~/.snowflake ~/.snowsql/config ~/.dbt/profiles.yml ~/.kaggle
    ~/.modal.toml ~/.sentryclirc ~/.cloudflared ~/.wrangler/config ~/.cargo/credentials ~/.cargo/credentials.toml
    ~/.gem/credentials ~/.composer/auth.json ~/.m2/settings-security.xml ~/.ivy2/.credentials ~/.sbt/.credentials
    ~/.huggingface/token ~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.gemini/.env
    ~/.bash_history ~/.zsh_history ~/.psql_history ~/.mysql_history ~/.mozilla ~/.thunderbird
    config/gh config/hub config/glab-cli config/git/credentials config/gcloud config/doctl config/hcloud config/op
    config/rclone config/sops config/age config/containers/auth.json config/helm/registry config/helm/repositories.yaml
    config/pypoetry/auth.toml config/composer/auth.json config/github-copilot config/netlify config/stripe config/ngrok
    config/configstore/firebase-tools.json config/.wrangler/config config/google-chrome config/chromium
    config/BraveSoftware config/microsoft-edge config/mozilla
    data/keyrings data/kwalletd data/python_keyring data/uv/credentials data/gem/credentials data/opencode/auth.json
    data/com.vercel.cli/auth.json data/fish/fish_history cache/huggingface/token cache/huggingface/stored_tokens
    ~/Library/Keychains ~/Library/Cookies support/Google/Chrome support/Firefox support/pypoetry/auth.toml
    $GNUPGHOME $NETRC $PASSWORD_STORE_DIR $PGPASSFILE $PGSERVICEFILE $AWS_SHARED_CREDENTIALS_FILE $AWS_CONFIG_FILE
    $AWS_WEB_IDENTITY_TOKEN_FILE $AZURE_CONFIG_DIR $AZURE_FEDERATED_TOKEN_FILE $CLOUDSDK_CONFIG $BOTO_CONFIG
    $GOOGLE_APPLICATION_CREDENTIALS $OCI_CLI_CONFIG_FILE $KUBECONFIG $DOCKER_CONFIG/config.json $REGISTRY_AUTH_FILE
    $DOCKER_CERT_PATH/key.pem $XDG_RUNTIME_DIR/containers/auth.json $HELM_REGISTRY_CONFIG $HELM_REPOSITORY_CONFIG
    $GH_CONFIG_DIR $GLAB_CONFIG_DIR $RCLONE_CONFIG $SOPS_AGE_KEY_FILE $ANSIBLE_VAULT_PASSWORD_FILE $KAGGLE_CONFIG_DIR
    $DATABRICKS_CONFIG_FILE $PULUMI_HOME/credentials.json $CARGO_HOME/credentials $CARGO_HOME/credentials.toml
    $POETRY_CONFIG_DIR/auth.toml $UV_CREDENTIALS_DIR $COMPOSER_HOME/auth.json $HF_TOKEN_PATH $HF_HOME/token
    $HF_HOME/stored_tokens $CLAUDE_CONFIG_DIR/.credentials.json $CODEX_HOME/auth.json $HISTFILE
""".split()
NPM_FILES = "$NPM_CONFIG_USERCONFIG $npm_config_userconfig ~/.npmrc".split()
PIP_FILES = "~/.pip/pip.conf support/pip/pip.conf config/pip/pip.conf $PIP_CONFIG_FILE".split()
_SETTINGS_FILES = [
    *NPM_FILES,
    *PIP_FILES,
    *"""~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml config/pnpm/rc config/pnpm/auth.ini config/uv/uv.toml ~/.condarc
    config/pdm/config.toml ~/.m2/settings.xml ~/.gradle/gradle.properties $GRADLE_USER_HOME/gradle.properties
    ~/.bundle/config ~/.terraformrc ~/.curlrc ~/.wgetrc ~/.nuget/NuGet/NuGet.Config ~/.claude.json""".split(),
]
"""These are stores only while they hold a credential, since their tools need them for much else."""
_BASES = {
    "~": ("", ""),
    "config": (".config", "XDG_CONFIG_HOME"),
    "data": (".local/share", "XDG_DATA_HOME"),
    "cache": (".cache", "XDG_CACHE_HOME"),
    "support": ("Library/Application Support", ""),
}
_PUBLIC = {
    "~/.ssh": "*.pub config config.d known_hosts* allowed_signers",
    "~/.gnupg": "pubring.* public-keys.d trustdb.gpg gpg.conf common.conf",
    "$GNUPGHOME": "pubring.* public-keys.d trustdb.gpg gpg.conf common.conf",
}
"""Signing and logging in through an agent need these."""
_NOT_A_REFERENCE = r"""(?!["']?\$)"""
CREDENTIAL = re.compile(
    rf"""(?:_auth|authIdent|token|password|passphrase|secret|api_?key|access_?key)["']?[ \t]*"""
    rf"""(?:[=:>]|value=|(?<=["'])[ \t](?=["']))[ \t]*{_NOT_A_REFERENCE}["']?[^\s<"']"""
    r"""|^[ \t]*(?:-u|--user|user|BUNDLE_\w+__\w+:)[ \t=]+"?[^\s:/]+:(?!//)\S"""
    rf"""|(?:Bearer|Basic) {_NOT_A_REFERENCE}\S{{8}}""",
    re.IGNORECASE | re.MULTILINE,
)
CREDENTIAL_IN_A_URL = re.compile(r"(?<=://)(?!git@)[^\s/@$]+@")
_MOST_ENTRIES = 200
_MOST_CHARS = 1_000_000


class Hidden(NamedTuple):
    """Commands cannot read `paths`, apart from the `exceptions` inside them. None of them holds a link."""

    paths: Sequence[str] = ()
    exceptions: Sequence[str] = ()

    def store_of(self, path: str) -> str | None:
        if is_within(path, self.exceptions):
            return None
        return min((store for store in self.paths if is_within(path, [store])), key=len, default=None)


def is_within(path: str, folders: Sequence[str]) -> bool:
    return path.startswith(tuple(folders)) and any(f"{path}/".startswith(f"{it.rstrip('/')}/") for it in folders)


def find_hidden(ours: Sequence[str], allow_read: Sequence[str]) -> Hidden:
    """Stores that do not exist count too, since one may appear while a command runs."""
    # Some tools, such as ssh, go by the account's home folder, whatever HOME says.
    homes = list({os.path.realpath(home): None for home in (str(Path.home()), *_home_of_the_account())})
    stores = dict.fromkeys(places(_STORES, homes), "")
    stores |= {path: public for name, public in _PUBLIC.items() for path in places([name], homes)}
    stores |= {path: "" for path in places(_SETTINGS_FILES, homes[:1]) if holds_a_credential(path)}
    stores |= dict.fromkeys(ours, "")
    paths, exceptions = [], list(allow_read)
    for store, public in stores.items():
        if is_within(store, allow_read):
            continue
        if not os.access(store, os.F_OK):
            paths.append(store)
        elif _can_be_a_store(store, homes):
            exceptions += _public_files(store, public.split())
            # Deeper in our own folder lie scratch copies, whose links lead all over the machine.
            entries = entries_of(store) if store in ours else _shallowest_first(store)
            targets = [path for path in _link_targets(entries) if not is_within(path, exceptions)]
            paths += [store, *(path for path in targets if _can_be_a_store(path, homes))]
    return Hidden(list(dict.fromkeys(paths)), exceptions)


def places(names: Sequence[str], homes: Sequence[str] = ()) -> list[str]:
    """A store that a variable has moved may still lie at its usual place as well."""
    found, resolved = [], cache(_resolved)
    homes = homes or [os.path.realpath(Path.home())]
    for parts, variable, rest in map(_read_name, names):
        for home in homes if parts else ():
            found.append(reduce(resolved, parts, home))
        if variable and variable in os.environ:
            for folder in filter(None, os.environ[variable].split(os.pathsep)):
                found.append(os.path.realpath(os.path.join(os.path.expanduser(folder), rest)))
    return found


@cache
def _read_name(name: str) -> tuple[Sequence[str], str, str]:
    """The parts of its usual place below a home, if it has one; the variable that moves it; its path below that."""
    base, _, rest = name.partition("/")
    usual, variable = _BASES.get(base, (None, base.removeprefix("$")))
    parts = [] if usual is None else [part for part in f"{usual}/{rest}".split("/") if part]
    return parts, variable, rest


def gnupg_home() -> str:
    return places(["$GNUPGHOME", "~/.gnupg"])[0]


def text_of(path: str) -> str:
    """It is empty for anything but a file that can be read."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, errors="replace") as file:
            return file.read(_MOST_CHARS)
    return ""


def holds_a_credential(path: str) -> bool:
    text = text_of(path)
    return bool(CREDENTIAL.search(text) or CREDENTIAL_IN_A_URL.search(text))


def _resolved(folder: str, name: str) -> str:
    """This is `realpath` for one name in a folder that holds no link. Each command needs hundreds, so it is quicker."""
    path = f"{folder.rstrip('/')}/{name}"
    if os.access(path, os.F_OK, follow_symlinks=False) and os.path.islink(path):
        return os.path.realpath(path)
    return path


def _home_of_the_account() -> list[str]:
    try:
        return [pwd.getpwuid(os.getuid()).pw_dir]
    except KeyError:
        return []


def _can_be_a_store(path: str, homes: Sequence[str]) -> bool:
    """A variable may switch its store off with /dev/null, or name a folder that holds everything."""
    is_ordinary = os.path.isfile(path) or os.path.isdir(path)
    return is_ordinary and not any(is_within(home, [path]) for home in homes)


def _public_files(store: str, globs: Sequence[str]) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(store) if globs else ():
            if any(fnmatch(name, glob) for glob in globs):
                yield os.path.realpath(os.path.join(store, name))


def _link_targets(entries: Iterable[os.DirEntry[str]]) -> Iterator[str]:
    """Managers of dotfiles keep the files elsewhere, and leave links in the store."""
    for entry in islice(entries, _MOST_ENTRIES):
        if entry.is_symlink() and os.path.exists(entry):
            yield os.path.realpath(entry)


def _shallowest_first(store: str) -> Iterator[os.DirEntry[str]]:
    folders = [store]
    while folders:
        for entry in entries_of(folders.pop(0)):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
