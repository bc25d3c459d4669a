"""MLflow's server with one more page, which opens the comparison table.

MLflow forgets the columns of a shared view at Back and at a reload, but not those in the browser's
own storage. Only a page of the same server can put them there.
"""

from mlflow.server import app as pages
from mlflow.server.fastapi_app import app

from .store_location import EXPERIMENT, TABLE_PAGE, VIEW

__all__ = ["app"]

_PAGE = """<!doctype html><title>Understudy</title><script type="module">
const answer = await fetch("ajax-api/2.0/mlflow/experiments/get-by-name?experiment_name=%s");
const {experiment_id: id, tags} = (await answer.json()).experiment;
const view = JSON.parse(tags.find(tag => tag.key === "mlflow.sharedViewState.%s").value);
const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
localStorage[key] = JSON.stringify({...JSON.parse(localStorage[key] ?? "{}"), ...view});
localStorage["mlflow.workflowType_v1"] = '"machine_learning"';
// On a first visit, the assistant's panel would open over a quarter of the table.
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] = "true";
location.replace(`./#/experiments/${id}/runs`);
</script>"""

pages.add_url_rule(TABLE_PAGE, "understudy_table", lambda: _PAGE % (EXPERIMENT, VIEW))
