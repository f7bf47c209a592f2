from tests.api.site import anyone, api, app

__all__ = ["anyone", "api", "app"]
