"""Empty workbooks to fill in."""

from fastapi import APIRouter, Response

from feedmill.domains import feeds
from feedmill.model.errors import NotFound
from feedmill_api.access import Who

router = APIRouter(tags=["About"])

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@router.get("/feeds/{name}/template", response_class=Response, responses={200: {"content": {XLSX: {}}}})
def get_template(_: Who, name: str) -> Response:
    """An import feed's sheets and columns, with notes and drop-downs. Give its `name` or its `jobType`."""
    # openpyxl is slow to load, and few requests need it.
    from feedmill.engine.export.template import template

    for feed in feeds().values():
        entities = (
            feed.direction == "import"
            and name in (feed.name, feed.job_type)
            and feed.describe().get("entities")
        )
        if entities:
            saved_as = {"Content-Disposition": f'attachment; filename="{feed.name}-template.xlsx"'}
            return Response(template(entities), media_type=XLSX, headers=saved_as)
    raise NotFound(f"No feed '{name}' has a template")
