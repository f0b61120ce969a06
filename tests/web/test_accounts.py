import json
import re
from datetime import timedelta

import pyotp
import pytest
from typer.testing import CliRunner

from ivr.access.operators.accounts import Accounts, TooManyTries
from ivr.cli.main import app
from ivr.errors import InputError
from ivr.roles import Role
from tests.access.sites import sqlite_only
from tests.web.consoles import PASSWORD, Console


def test_the_invitation_makes_one_account(console):
    invitation, browser = console.accounts.invitation(), console.stranger()
    assert browser.submit("/sign-in", invitation="9" + invitation, name="eve", password=PASSWORD).status_code == 422
    assert "12 to 256" in browser.submit("/sign-in", invitation=invitation, name="ada", password="short").text
    assert browser.submit("/sign-in", invitation=invitation, name="Ada", password=PASSWORD).status_code == 303
    assert browser.get("/").status_code == 200
    assert browser.submit("/sign-in", invitation=invitation, name="eve", password=PASSWORD).status_code == 422
    assert [account.name for account in console.accounts.accounts()] == ["ada"]
    assert console.accounts.invitation() is None


@sqlite_only
def test_invitations_and_sessions_expire(console, time):
    invitation = console.accounts.invitation()
    time.advance(hours=25)
    assert not console.accounts.is_invitation(invitation)
    admin = console.browser()
    time.advance(hours=13)
    assert admin.get("/people").url.path == "/sign-in"


def test_a_session_holds_on_every_node_until_it_is_ended(console, open_site):
    admin, other = console.browser(), Console(open_site()).stranger()
    other.cookies = admin.cookies
    assert other.get("/").status_code == 200
    admin.submit("/sign-out")
    assert other.get("/").status_code == 303


@sqlite_only
@pytest.mark.parametrize(
    ("onward", "reached"), [("/log?q=a", "/log?q=a"), ("//elsewhere.invalid", "/"), ("/\\elsewhere.invalid", "/")]
)
def test_signing_in_leads_only_to_our_own_pages(console, onward, reached):
    console.accounts.add("ada", PASSWORD, Role.ADMIN, actor="test")
    browser = console.stranger(base_url="https://testserver")
    response = browser.submit("/sign-in", name=" ADA", password=PASSWORD, next=onward)
    assert response.headers["location"] == reached
    assert all(flag in response.headers["set-cookie"] for flag in ("HttpOnly", "Secure", "SameSite=lax"))


def test_failures_lock_an_address_and_then_the_account(service, time):
    accounts = Accounts(service.store)
    accounts.add("ada", PASSWORD, Role.ADMIN, actor="test")

    def fail(address):
        for _ in range(10):
            with pytest.raises(InputError, match="is wrong"):
                accounts.sign_in("ada", "wrong", address)

    fail("first")
    with pytest.raises(TooManyTries):
        accounts.sign_in("ada", PASSWORD, "first")
    assert accounts.sign_in("ada", PASSWORD, "home")
    for address in "abc":
        fail(address)
    with pytest.raises(TooManyTries):
        accounts.sign_in("ada", PASSWORD, "home")
    time.advance(minutes=2)
    assert accounts.sign_in("ada", PASSWORD, "home")


def test_a_new_password_ends_the_other_sessions(console):
    admin, elsewhere = console.browser(), console.accounts.sign_in("admin", PASSWORD, "test")
    assert admin.submit("/account/password", old="wrong", new=PASSWORD * 2).status_code == 422
    assert console.accounts.by_session(elsewhere)
    admin.submit("/account/password", old=PASSWORD, new=PASSWORD * 2)
    assert console.accounts.by_session(elsewhere) is None
    assert console.accounts.sign_in("admin", PASSWORD * 2, "test")


@sqlite_only
def test_accounts_and_tokens_from_the_console(console):
    admin = console.browser()
    assert "was added" in admin.submit("/administration/accounts", name="bob", password=PASSWORD, role="viewer").text
    session = console.accounts.sign_in("bob", PASSWORD, "test")
    admin.submit("/administration/accounts/bob/remove")
    assert console.accounts.by_session(session) is None
    token = admin.submit("/administration/tokens", name="crm", role="viewer").text.split('"secret">')[1].split("<")[0]
    assert console.tokens.by_secret(token).role is Role.VIEWER
    assert token not in admin.submit("/administration/tokens/crm/revoke").text
    assert console.tokens.by_secret(token) is None


@sqlite_only
def test_the_commands(console):
    def run(*arguments, input=None):
        result = CliRunner().invoke(app, [*arguments, "--data", str(console.service.data)], input=input)
        assert result.exit_code == 0, result.exception
        return result.output

    run("account", "add", "bob", "--read-only", input=PASSWORD + "\n")
    assert console.accounts.by_session(console.accounts.sign_in("bob", PASSWORD, "test")).role is Role.VIEWER
    token = run("token", "add", "crm", "--role", "verifier").strip()
    assert console.tokens.by_secret(token).role is Role.VERIFIER
    assert [(each["name"], each["role"]) for each in json.loads(run("token", "list", "--json"))] == [
        ("crm", "verifier")
    ]
    stored = b"".join(path.read_bytes() for path in console.service.data.glob("*.db*"))
    assert token.encode() not in stored
    assert PASSWORD.encode() not in stored
    run("token", "revoke", "crm")
    assert console.tokens.by_secret(token) is None
    run("account", "role", "bob", "admin")
    assert console.accounts.accounts()[0].role is Role.ADMIN


def test_a_one_time_code_is_needed_once_it_is_set_up_and_works_once(console, time):
    def signs_in(code):
        response = console.stranger().submit("/sign-in", name="admin", password=PASSWORD, code=code)
        assert response.status_code == 303 or "The one-time code " in response.text
        return response.status_code == 303

    admin = console.browser()
    secret = re.search(r'name="secret" value="(\w+)"', admin.get("/account").text)[1]
    phone = pyotp.TOTP(secret)
    for password, code, status in [
        (PASSWORD, "12", 422),
        ("wrong", phone.at(time.now), 422),
        (PASSWORD, phone.at(time.now), 200),
    ]:
        assert admin.submit("/account/code", secret=secret, password=password, code=code).status_code == status
    assert secret not in admin.get("/account").text
    time.advance(minutes=5)
    codes = ["", "１２３４５６", phone.at(time.now - timedelta(minutes=1)), phone.at(time.now), phone.at(time.now)]  # noqa: RUF001
    assert [*map(signs_in, codes)] == [False, False, False, True, False]
    assert len(console.service.audit.search(text="fail")) == 4
    assert admin.submit("/account/code/remove", password=PASSWORD).status_code == 422
    assert admin.submit("/administration/accounts/admin/remove-code").status_code == 422
    console.accounts.remove_one_time_code("admin", actor="test")
    assert signs_in("")
