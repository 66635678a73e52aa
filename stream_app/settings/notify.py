"""Settings of `pfse notify`."""

from pydantic import Field, HttpUrl, SecretStr

from stream_app.settings.values import Group


class NotifySettings(Group):
    """Notifications"""

    notify_url: SecretStr | None = Field(
        None, description="Where `pfse notify` sends to, unless the command is given a URL."
    )
    notify_group: str | None = Field(
        None,
        min_length=1,
        description="The consumer group that keeps its place. Default: <name>.notify. and a hash of the URL.",
    )
    page_url: HttpUrl | None = Field(
        None, description="The page's address, for links. Default: from web_host and web_port."
    )
