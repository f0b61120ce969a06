"""Plain words for invitations, imports, roles and the entries of the audit log."""

from ivr.access.invitations.inviting import Way
from ivr.access.staff.headings import Field
from ivr.store.queries.invitations import Stage

STAGES: dict[str, tuple[str, str]] = {
    Stage.NOT_INVITED: ("Not invited", "plain"),
    Stage.QUEUED: ("Mail queued", "accent"),
    Stage.UNDELIVERED: ("Mail not sent", "bad"),
    Stage.INVITED: ("Invited", "accent"),
    Stage.EXPIRED: ("Expired", "warn"),
    Stage.ENROLLED: ("Enrolled", "good"),
    Stage.DECLINED: ("Declined", "plain"),
    Stage.SUSPENDED: ("Suspended", "bad"),
}
WAYS: dict[str, str] = {Way.MAIL: "E-mail", Way.SLIPS: "Printed slips", Way.CSV: "A CSV file"}
SYNC_ENDS = {"done": ("Done", "good"), "held": ("Waits for you", "warn"), "failed": ("Failed", "bad")}
ACCOUNT_ROLES = {"viewer": "viewer: read-only", "agent": "agent: the help desk only", "admin": "admin: everything"}
TOKEN_ROLES = {"viewer": "viewer: read-only", "verifier": "verifier: also verifies", "admin": "admin: everything"}
FIELDS = {field.value: field.label[0].upper() + field.label[1:] for field in Field}
CHANGES = {
    "suspend": ("Suspend", "bad"),
    "resume": ("Resume", "warn"),
    "change": ("Change", "accent"),
    "add": ("Add", "good"),
}

_ACTIONS = {
    "add": "Added",
    "update": "Edited",
    "unlock": "Unlocked",
    "suspend": "Suspended",
    "resume": "Resumed",
    "erase": "Erased",
    "enrol": "Enrolled",
    "invite": "Invited",
    "import": "Imported users",
    "undo import": "Undid an import",
    "set PIN": "Set the PIN",
    "remove PIN": "Removed the PIN",
    "issue code": "Issued a code",
    "issue top-up code": "Issued a top-up code",
    "cancel code": "Cancelled the code",
    "forget phones": "Forgot the known phones",
    "read codes": "Opened slips or a table of codes",
    "decline": "Noted that they decline",
    "withdraw voice": "Deleted the voice",
    "listen": "Listened to a recording",
    "export": "Exported the data",
    "export log": "Exported the access log",
    "export corpus": "Exported everybody's recordings",
    "sign in": "Signed in",
    "fail to sign in": "Failed to sign in",
    "add account": "Added an account",
    "remove account": "Removed an account",
    "set password": "Set a password",
    "set extension": "Set an extension",
    "name a caller": "Named a caller",
    "verify a caller": "Had a caller verified",
    "allow listening": "Noted consent to listening",
    "forbid listening": "Noted a refusal of listening",
    "set role": "Changed a role",
    "add one-time code": "Set up a one-time code",
    "remove one-time code": "Removed a one-time code",
    "add token": "Made a token",
    "revoke token": "Revoked a token",
    "add to watchlist": "Put a voice on the watchlist",
    "remove from watchlist": "Took a voice off the watchlist",
    "lift bar": "Lifted the bar on a voice",
    "dismiss alerts": "Dismissed alerts",
    "ring to verify": "Called back",
    "add access point": "Added an access point",
    "change access point": "Changed an access point",
    "remove access point": "Removed an access point",
    "reload settings": "Reloaded the settings",
    "connect PBX": "Connected a PBX",
    "adapt world": "Adapted the models to the site",
    "undo world": "Undid an adaptation",
    "back up": "Made a backup",
    "restore": "Restored a backup",
    "rotate key": "Changed the key",
    "move database": "Moved the database",
    "remove rules": "Removed rules",
}
_ACTORS = {
    "extension": "Extension {}",
    "account": "{}",
    "cli": "{}, on the server",
    "token": "The token {}",
    "user": "User {}, by phone",
}
_OUR_OWN = {
    "housekeeping": "Housekeeping",
    "directory": "The directory sync",
    "python": "A program",
    "visitor": "Somebody",
}


def action(name: str) -> str:
    return _ACTIONS.get(name, name[:1].upper() + name[1:])


def action_named(words: str) -> str:
    """What the audit log stores for these plain words, or else the words themselves."""
    named = [
        name for name, told in _ACTIONS.items() if words.strip() and told.lower().startswith(words.strip().lower())
    ]
    return min(named, key=len, default=words)


def actor(name: str) -> str:
    kind, _, who = name.partition(":")
    return _ACTORS[kind].format(who) if who and kind in _ACTORS else _OUR_OWN.get(name, name)
