"""`feedmill users`, which runs in a process of its own because it needs Airflow."""

import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import Annotated, Any

import typer

from feedmill.cli.options import Json, one_of, tenant_id
from feedmill.cli.output import run, say, show_list
from feedmill.model.errors import Conflict, FeedmillError, NotFound
from feedmill_airflow import roles

app = typer.Typer(
    help="Users, their roles and their tenants.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)

LONGEST_ROLE_NAME = 64

Roles = Annotated[
    list[str] | None, typer.Option("--role", help=f"{', '.join(roles.PERSONAS)}. May be repeated.")
]
Tenants = Annotated[list[str] | None, typer.Option("--instance", help="A tenant. May be repeated.")]
Operator = Annotated[
    bool, typer.Option("--operator", help="Works for every tenant, and may use Airflow's own UI and API.")
]


@contextmanager
def _security() -> Iterator[Any]:
    with redirect_stdout(sys.stderr):  # where Airflow logs
        from airflow.providers.fab.auth_manager.cli_commands.utils import get_application_builder

        with get_application_builder() as builder:
            yield builder.sm


def _find(security: Any, name: str) -> Any:
    if user := security.find_user(username=name):
        return user
    raise NotFound(f"There is no user '{name}'")


def _role_names(personas: Sequence[str], tenants: Sequence[str], operator: bool) -> set[str]:
    if not personas:
        raise typer.BadParameter("give at least one --role")
    if bool(tenants) == operator:
        raise typer.BadParameter("give either --instance, or --operator for every tenant")
    names = {roles.PERSONA_PREFIX + one_of(persona, roles.PERSONAS, "--role") for persona in personas}
    if operator:
        return names | {
            roles.TENANT_PREFIX + roles.EVERY_TENANT,
            *map(roles.AIRFLOW_ROLES.__getitem__, personas),
        }
    return names | set(map(_tenant_role, tenants))


def _tenant_role(tenant: str) -> str:
    # SQLite would store a longer name, but PostgreSQL refuses it and MySQL may cut it to another tenant's.
    if len(tenant_id(tenant)) > (most := LONGEST_ROLE_NAME - len(roles.TENANT_PREFIX)):
        raise typer.BadParameter(
            f"a tenant with members needs an id of at most {most} characters, to fit in an Airflow role's "
            "name. A longer one can still have operators and API keys",
            param_hint="--instance",
        )
    return roles.TENANT_PREFIX + tenant


def _create(security: Any, name: str, role_names: set[str], password: str) -> None:
    granted = [security.add_role(role) for role in role_names]
    # The auth manager wants a unique address, and nothing is ever sent to it.
    email = name if "@" in name else f"{name}@feedmill.invalid"
    if not security.add_user(name, name, "", email, granted, password):
        raise FeedmillError(f"Airflow could not add the user '{name}'")


@contextmanager
def _password() -> Iterator[str]:
    chosen = os.environ.get("FEEDMILL_PASSWORD")
    password = chosen or secrets.token_hex(12)
    yield password
    if not chosen:
        say(f"Password: {password}")


@app.command()
def add(name: str, role: Roles = None, instance: Tenants = None, operator: Operator = False) -> None:
    """Add a user. The password is FEEDMILL_PASSWORD, or else generated and printed."""
    role_names = _role_names(role or [], instance or [], operator)
    with _password() as password, _security() as security:
        if security.find_user(username=name):
            raise Conflict(f"The user '{name}' exists already")
        _create(security, name, role_names, password)


@app.command()
def update(name: str, role: Roles = None, instance: Tenants = None, operator: Operator = False) -> None:
    """Replace a user's roles, their tenants, or both."""
    with _security() as security:
        user = _find(security, name)
        if not instance and not operator:
            tenants = roles.tenants_of(user)
            instance, operator = sorted(tenants - {roles.EVERY_TENANT}), roles.EVERY_TENANT in tenants
        personas = role or sorted(roles.named(user, roles.PERSONA_PREFIX))
        user.roles = [security.add_role(name) for name in _role_names(personas, instance or [], operator)]
        if security.update_user(user) is False:
            raise FeedmillError(f"Airflow could not change the user '{name}'")


@app.command()
def password(name: str) -> None:
    """Give a user a new password, as `add` does, and end their sessions."""
    with _password() as chosen, _security() as security:
        if not security.reset_password(_find(security, name).id, chosen):
            raise FeedmillError(f"Airflow could not change the password of '{name}'")


@app.command()
def remove(name: str) -> None:
    """Remove a user. Their tokens stop working."""
    with _security() as security:
        user = _find(security, name)
        # The row stays: SQLite would give its id, and so its tokens, to the next new user.
        user.username = user.email = f"removed-{user.id}"
        user.first_name, user.active, user.roles, user.groups = "", False, [], []
        if security.update_user(user) is False:
            raise FeedmillError(f"Airflow could not remove the user '{name}'")


@app.command("list")
def list_users(as_json: Json = False) -> None:
    """List the users."""
    with _security() as security:
        users = [
            {
                "name": user.username,
                "roles": sorted(roles.named(user, roles.PERSONA_PREFIX)),
                "instances": sorted(roles.tenants_of(user)),
            }
            for user in security.get_all_users()
            if user.active
        ]
    show_list(users, ("name", "roles", "instances"), as_json)


@app.command("set-up")
def set_up() -> None:
    """Create the ready roles. With FEEDMILL_PASSWORD and no user yet, also the operator `admin`."""
    with _security() as security:
        for persona, privileges in roles.PERSONAS.items():
            role = security.add_role(roles.PERSONA_PREFIX + persona)
            for privilege in privileges:
                security.add_permission_to_role(role, security.create_permission(privilege, roles.RESOURCE))
        if (first := os.environ.get("FEEDMILL_PASSWORD")) and not security.count_users():
            _create(security, "admin", _role_names(["administrator"], [], operator=True), first)


def main() -> None:
    run(app, "feedmill users")
