"""Against a real OpenLDAP."""

import pytest

from ivr.access.operators.accounts import Accounts
from ivr.access.staff.imports import MassChange
from ivr.access.staff.ldap import DirectoryError
from ivr.access.staff.sync import Sync
from ivr.errors import InputError
from ivr.roles import Role
from tests.access.callers import enrol, enrolled, verify
from tests.access.sites import sqlite_only
from tests.staff.servers import PASSWORD, ROOT, free_ports
from tests.staff.test_imports import everybody, run
from tests.web.consoles import Console


def sync(service, **options):
    return Sync(service.store).run(actor="test", **options)


def test_joiners_changes_groups_and_leavers(ldap, open_site, monkeypatch):
    monkeypatch.setattr("ivr.access.staff.ldap.PAGE", 2)
    details = {"employeeNumber": "007", "telephoneNumber": "+44 20 7946 0000", "preferredLanguage": "de-DE"}
    ldap.add("zoe", "Zoë Example", mail="zoe@example.org", **details)
    ldap.add("bo", "Bo Sample", telephoneNumber="201/202")
    ldap.add("cy", "Cy Disabled", userAccountControl="514")
    ldap.group("Staff", ldap.group("Help Desk", "zoe"), "bo")
    ldap.admin.add(f"cn=night,{ldap.base}", "posixGroup", {"gidNumber": 1, "memberUid": "bo"})
    service = open_site(ldap.settings())
    service.people.add("A Visitor")
    assert "several phone" in sync(service).remarks[0]
    assert everybody(service, "external_id", "phone", "email", "language", "groups")[1:] == [
        ("Bo Sample", None, None, None, None, ("night", "staff")),
        ("Zoë Example", "007", "+442079460000", "zoe@example.org", "de", ("help-desk", "staff")),
    ]
    assert sync(service).changes == []

    enrol(service, "bo", bo := service.people.find("Bo Sample").number)
    assert verify(service, "bo", bo).outcome.result == "accepted"
    ldap.set("zoe", cn="Quite Another")
    ldap.admin.modify_dn(ldap.dn("zoe"), "uid=another")
    ldap.remove("bo")
    sync(service)
    assert verify(service, "bo", bo).ended == "denied/suspended"
    assert everybody(service, "suspended") == [("A Visitor", False), ("Bo Sample", True), ("Quite Another", False)]

    ldap.add("bo", "Bo Sample")  # A successor must not inherit the voice.
    assert sync(service).counts == {"add": 1}


@sqlite_only
@pytest.mark.parametrize(
    ("attribute", "value"), [("userAccountControl", "514"), ("accountExpires", "130000000000000000")]
)
def test_an_account_that_is_disabled_as_in_active_directory_is_suspended_until_it_is_not(
    ldap, open_site, attribute, value
):
    ldap.add("ada", "Ada", objectGUID=b"\xff\x00" * 8, userAccountControl="512", accountExpires=str(2**63 - 1))
    service = open_site(ldap.settings(url=f"ldaps://localhost:{ldap.server.tls_port}"))
    assert sync(service).counts == {"add": 1}
    ldap.set("ada", **{attribute: value})
    assert sync(service).counts == {"suspend": 1}
    ldap.set("ada", **{attribute: None})
    assert sync(service).counts == {"resume": 1}
    service.people.update("name:Ada", suspended=True)
    assert sync(service).changes == []


@sqlite_only
def test_users_from_before_are_linked_but_not_by_name_alone_and_the_erased_stay_out(ldap, open_site):
    ldap.add("ada", "ada", mail="ada@example.org")
    ldap.add("bo", "bo")
    service = open_site(ldap.settings())
    ada, _ = enrolled(service, "ada", email="Ada@example.org"), enrolled(service, "bo")
    assert "Is bo user" in sync(service).questions[0]
    assert [bool(person.directory_id) for person in service.people.search()] == [True, False]
    service.people.erase(ada)
    ldap.set("ada", cn="Ada Renamed")
    assert "was erased" in sync(service).left_out[0]
    assert "1 entry could not be matched" in Console(service).browser().get("/now").text


@sqlite_only
def test_no_fault_suspends_anybody(ldap, open_site):
    for name in "abc":
        ldap.add(name, name)
    sync(open_site(ldap.settings()))
    faults = {
        "lists nobody": {"filter": "(uid=nobody)"},
        "noSuchObject": {"base": f"ou=gone,{ROOT}"},
        "ou=groups.* noSuchObject": {"group_base": f"ou=groups,{ROOT}"},
        "sizeLimitExceeded": {"username": f"cn=limited,{ROOT}"},
        "invalidCredentials": {"password": "wrong"},
        "cannot be used.*filter": {"filter": "(uid"},
        "cannot be used": {"url": f"ldap://localhost:{free_ports(1)[0]}"},
        "set directory.ca_file": {"ca_file": None},
        "mismatch": {"url": f"ldaps://127.0.0.1:{ldap.server.tls_port}"},
    }
    for cause, changes in faults.items():
        service = open_site(ldap.settings(**changes))
        with pytest.raises(DirectoryError, match=cause):
            sync(service)
        assert Sync(service.store).state().end == "failed"
    assert (service.people.count(), service.people.count("", "suspended")) == (3, 0)
    with pytest.raises(InputError, match=r"directory\.tls"):
        open_site(ldap.settings(url="ldap://directory.invalid") + "tls = false")


@sqlite_only
def test_a_mass_change_waits_for_a_person(ldap, open_site, time):
    for name in "abcdefghij":
        ldap.add(name, name)
    service = open_site(ldap.settings())
    scheduled = Sync(service.store).run_if_due
    scheduled()
    ldap.remove(*"abcdefg")
    scheduled()
    assert Sync(service.store).state().end == "done"
    time.advance(minutes=60)
    scheduled()
    assert (Sync(service.store).state().end, service.people.count("", "suspended")) == ("held", 0)
    assert "give --yes" in str(run(service, "directory", "sync").exception)
    assert "Would add 0 users, suspend 7." in run(service, "directory", "sync", "--dry-run").output
    admin = Console(service).browser()
    assert "change 7 of 10 users" in admin.get("/").text
    with pytest.raises(MassChange) as held:
        sync(service)
    assert held.value.plan.digest in admin.get("/people/directory").text
    assert "suspended 7" in admin.submit("/people/directory", seen=held.value.plan.digest).text


def test_signing_in_by_group(ldap, open_site, time):
    for name in ("ada", "bo", "cy", "root"):
        ldap.add(name, name, userPassword=PASSWORD)
    admins, agents = ldap.group("Admins", ldap.group("IT", "ada", "root")), ldap.group("Agents", "bo", "ada")
    settings = ldap.settings(admin_group=admins.upper(), viewer_group=agents)
    accounts = Accounts(open_site(settings).store)
    accounts.add("root", "a password of its own", Role.VIEWER, actor="test")
    ada, bo = (accounts.sign_in(name, PASSWORD, "test") for name in (" ADA", "bo"))
    assert [accounts.by_session(each).role for each in (ada, bo)] == [Role.ADMIN, Role.VIEWER]
    for name, password in [("cy", PASSWORD), ("ada", "wrong"), ("ada", ""), ("ad*", PASSWORD), ("root", PASSWORD)]:
        with pytest.raises(InputError, match="is wrong"):
            accounts.sign_in(name, password, "test")
    with pytest.raises(InputError, match="through the directory"):
        accounts.set_password("ada", PASSWORD, actor="test")

    ldap.admin.delete(admins)
    ldap.set("bo", userAccountControl="514")
    accounts.follow_directory()
    assert (accounts.by_session(ada).role, accounts.by_session(bo)) == (Role.VIEWER, None)

    away = Accounts(open_site(ldap.settings(admin_group=admins, url=f"ldap://localhost:{free_ports(1)[0]}")).store)
    with pytest.raises(DirectoryError, match="service's log"):
        away.sign_in("ada", PASSWORD, "test")
    assert away.sign_in("root", "a password of its own", "test")
    assert Accounts(open_site().store).by_session(ada) is None


def test_an_agent_from_the_directory_keeps_their_extension(ldap, open_site):
    ldap.add("bo", "bo", userPassword=PASSWORD)
    accounts = Accounts(open_site(ldap.settings(agent_group=ldap.group("Agents", "bo"))).store)
    accounts.sign_in("bo", PASSWORD, "test")
    accounts.set_extension("bo", "1002", actor="test")
    operator = accounts.by_session(accounts.sign_in("bo", PASSWORD, "test"))
    assert (operator.role, operator.extension) == (Role.AGENT, "1002")
