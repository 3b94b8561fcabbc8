"""Swagger UI from our own files. The stock page loads from a CDN and has an inline script."""

from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, HTTPException
from fastapi.responses import FileResponse

router = APIRouter(include_in_schema=False)

OWN = Path(__file__).parent / "static"
SWAGGER = Path(str(files("fastapi_offline"))) / "static"
ASSETS = {"start.js": OWN, "swagger-ui-bundle.js": SWAGGER, "swagger-ui.css": SWAGGER}


@router.get("/api/docs")
async def page() -> FileResponse:
    return FileResponse(OWN / "docs.html")


@router.get("/api/docs/{name}")
async def asset(name: str) -> FileResponse:
    if name not in ASSETS:
        raise HTTPException(404)
    return FileResponse(ASSETS[name] / name)
