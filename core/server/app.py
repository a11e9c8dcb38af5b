"""The server's HTTP interface."""

import json
import logging
from importlib.metadata import version
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Depends, FastAPI, HTTPException, Path, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.exceptions import HTTPException as AnyHttpError
from starlette.requests import ClientDisconnect

from ..model.context import Camel, ContextReply, RunContext
from ..model.errors import StoreError, TurntreeError
from . import deployments, posts
from .database import Database
from .tokens import account_of

Credentials = Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]
Deployment = Annotated[str, Path(description="The deployment, which is a session's id.")]
AuthStatus = Literal["authenticated", "unauthenticated"]


class Receipt(Camel, frozen=True, kw_only=True):
    success: bool
    message: str
    auth_status: AuthStatus


_REFERENCES, _SCHEMAS = msgspec.json.schema_components(
    [RunContext, Receipt, ContextReply, list[RunContext], list[str]],
    ref_template="#/components/schemas/{name}",
)
_RUN, _RECEIPT, _REPLY, _RUNS, _NAMES = (
    {"content": {"application/json": {"schema": schema}}} for schema in _REFERENCES
)


def create_app(database: Database, *, allow_anonymous: bool, largest_body: int) -> FastAPI:
    app = FastAPI(title="turntree context server", version=version("turntree"), redoc_url=None)

    def account(credentials: Credentials) -> str:
        if found := credentials and account_of(database, credentials.credentials):
            return found
        cause = "The token is unknown or revoked." if credentials else "A bearer token is needed."
        raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})

    def poster(request: Request, credentials: Credentials) -> str | None:
        # An invalid token must not fall back to anonymous: its runs would go to another account.
        anonymous = allow_anonymous and "authorization" not in request.headers
        return None if anonymous else account(credentials)

    @app.post(
        "/api/deployments/{id}/context",
        responses={200: _RECEIPT},
        openapi_extra={"requestBody": {"required": True, **_RUN}},
    )
    async def save_context(
        id: Deployment, request: Request, caller: Annotated[str | None, Depends(poster)]
    ) -> Response:
        """Create a run, and its deployment if need be, or update a known run in place."""
        name, body = posts.check_name(id, "A deployment's id"), await _body(request, largest_body)
        new = await run_in_threadpool(
            lambda: deployments.save_run(database, caller, name, posts.fields_of(body))
        )
        message = "The run was created." if new else "The run was updated."
        status: AuthStatus = "authenticated" if caller else "unauthenticated"
        return _json(Receipt(success=True, message=message, auth_status=status))

    @app.get("/api/deployments/{id}/context", responses={200: _REPLY})
    def read_context(
        id: Deployment,
        caller: Annotated[str, Depends(account)],
        run: Annotated[str | None, Query(alias="runId")] = None,
    ) -> Response:
        """The aggregate of the deployment's runs, as far as `runId` or else the latest."""
        name = posts.check_name(id, "A deployment's id")
        wanted = posts.check_name(run, "runId") if run else None
        return _json(deployments.context_of(database, caller, name, wanted))

    @app.get("/api/deployments/{id}/runs", responses={200: _RUNS})
    def list_runs(id: Deployment, caller: Annotated[str, Depends(account)]) -> Response:
        """The deployment's last 200 runs, oldest first."""
        name = posts.check_name(id, "A deployment's id")
        return _json(deployments.latest_runs(database, caller, name))

    @app.get("/api/deployments", responses={200: _NAMES})
    def list_deployments(caller: Annotated[str, Depends(account)], prefix: str = "") -> Response:
        """The first 200 ids of the account's deployments that begin with `prefix`."""
        start = prefix and posts.check_name(prefix, "prefix")
        return _json(deployments.names_from(database, caller, start))

    app.add_exception_handler(TurntreeError, _refusal)
    app.add_exception_handler(AnyHttpError, _refusal)
    app.openapi()["components"]["schemas"] |= _SCHEMAS
    return app


async def _body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is over this server's limit of {limit:,} bytes.")
    declared, body = int(request.headers.get("content-length", 0)), bytearray()
    # A client cut off mid-send never sees the error, so read a slightly oversized body first.
    if declared > 4 * limit:
        raise too_large
    try:
        async for piece in request.stream():
            body += piece
            if len(body) > 4 * limit:
                break
    except ClientDisconnect as error:
        raise HTTPException(400, "The body was cut short.") from error
    if len(body) > limit:
        raise too_large
    return bytes(body)


def _json(value: Any, status: int = 200, headers: Any = None) -> Response:
    # The standard encoder escapes the lone surrogates that a client may have posted.
    return Response(json.dumps(msgspec.to_builtins(value)), status, headers, "application/json")


def _refusal(request: Request, error: Exception) -> Response:
    status, message, headers = 422, str(error), None
    if isinstance(error, AnyHttpError):
        status, message, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, deployments.ForbiddenError):
        status = 403
    elif isinstance(error, StoreError):
        logging.error("%s", error)
        status, message = 503, "The server's database cannot be used just now."
    return _json({"success": False, "message": message}, status, headers)
