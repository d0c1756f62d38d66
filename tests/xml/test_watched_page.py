"""The inspector's page beside `sapwood run --watch`."""

import re

from ..inspector.browsing import browser, expect, node, open_page
from .support import document, write
from .test_commands import edit, read_to, running

__all__ = ["browser"]


def test_the_page_follows_the_agent_that_an_edit_starts(browser, tmp_path):
    path = write(tmp_path, document('<Sleep name="first" msec="1000000"/>'))
    with running(path, "--watch") as (process, ask), open_page(browser, ask.url) as page:
        page.evaluate("location.hash = 'agent=0'")
        expect(node(page, "Sleep first (msec=1000000)")).to_be_visible()
        edit(path, '<Sleep name="broken" msec="{lot}"/>')
        expect(page.locator("#agent-panel")).to_contain_text("TreeRunError")

        edit(path, '<AlwaysSuccess name="brief"/>')
        read_to(process, "The tree has ended")
        expect(page.locator("#tree")).to_contain_text("brief")
        expect(page.locator("#agent-panel")).not_to_contain_text("TreeRunError")

        edit(path, '<Sleep name="mended" msec="1000000"/>')
        expect(node(page, "Sleep mended (msec=1000000)")).to_be_visible()
        expect(page.locator("#state")).to_have_text("running")
        expect(page).to_have_url(re.compile("#agent=2$"))

        page.evaluate("location.hash = 'agent=0'")
        expect(page.locator("#agent-panel")).to_contain_text("TreeRunError")
