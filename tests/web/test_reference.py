"""The reference at /docs, in a real browser."""

import pytest


@pytest.mark.slow
def test_try_it_out_works_with_its_prefilled_values(browser, embedded, tiny_video):
    with browser.new_page() as page:
        page.goto(f"{embedded.url}/docs")
        operation = page.locator("#operations-jobs-create_job")
        operation.locator(".opblock-summary-control").click()
        operation.get_by_role("button", name="Try it out").click()
        operation.locator("input[type=file]").set_input_files(tiny_video)
        page.wait_for_timeout(500)  # Its inputs report their values after a pause.
        assert not any(
            "example.com" in field.input_value()
            for field in operation.locator("input[type=text]").all()
        )
        with page.expect_response("**/v1/jobs") as sent:
            operation.get_by_role("button", name="Execute").click()
        assert sent.value.status == 202, sent.value.text()
        job = sent.value.json()
    assert (job["webhook_url"], job["expires_at"], job["metadata"]) == (None, None, {})
