"""What the widgets share: error reporting, a still picture, and a figure that can be pointed at."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import anywidget
import ipywidgets
import traitlets
from matplotlib.figure import Figure

from workbench.api.launch import Launch
from workbench.support.errors import WorkbenchError
from workbench.views import markup, style

PANE = {"height": "27em", "overflow": "auto", "border": "1px solid #8886", "margin": "0"}
_NO_RESULT = "No result."
# The delay keeps a quick redraw from flickering.
_PANEL_CSS = "<style>.wb-busy .wb-body{opacity:.35;transition:opacity .2s .4s}</style>"
_PICTURE_SCRIPT = """
export default { render({ model, el }) {
  const image = document.createElement("img");
  image.style.cssText = "max-width:100%;display:block";
  const show = () => {
    URL.revokeObjectURL(image.src);
    const png = model.get("png");
    image.hidden = !png.byteLength;
    image.alt = model.get("description");
    if (png.byteLength) image.src = URL.createObjectURL(new Blob([png], { type: "image/png" }));
  };
  let pending = null;
  image.addEventListener("mousemove", (event) => {
    if (!model.get("pointable")) return;
    image.style.cursor = "crosshair";
    const box = image.getBoundingClientRect();
    if (!pending) setTimeout(() => { model.send(pending); pending = null; }, 40);
    pending = {
      x: (event.clientX - box.left) / box.width,
      y: (box.bottom - event.clientY) / box.height,
    };
  });
  model.on("change:png change:description", show);
  show();
  el.append(image);
} };
"""


class Picture(anywidget.AnyWidget):  # type: ignore[misc]
    """A figure as an image. `on_point(x, y)` hears where the pointer is in its first axes."""

    _esm = _PICTURE_SCRIPT
    png = traitlets.Bytes().tag(sync=True)
    description = traitlets.Unicode().tag(sync=True)
    pointable = traitlets.Bool().tag(sync=True)

    def __init__(self, on_point: Callable[[float, float], None] | None = None) -> None:
        super().__init__(pointable=on_point is not None)
        self.figure: Figure | None = None
        self._on_point = on_point
        self.on_msg(lambda _, where, __: self.point(where["x"], where["y"]))

    def show(self, figure: Figure | None) -> None:
        drawn = b"" if figure is None else style.png(figure)
        with self.hold_sync():
            self.figure, self.png = figure, drawn
            self.description = "" if figure is None else repr(figure).strip("<>")

    def point(self, across: float, up: float) -> None:
        """The pointer is at these fractions of the image."""
        if self.figure is None or self._on_point is None:
            return
        ax, pixel = self.figure.axes[0], self.figure.transFigure.transform((across, up))
        if ax.bbox.contains(*pixel):
            self._on_point(*ax.transData.inverted().transform(pixel))


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """Controls (or a list of them for each line) above a body that `refresh` redraws.

    ipywidgets hides an exception raised in a callback, so a panel shows it in `message`, and hides
    the body: it would still be the answer to the previous question.
    """

    purpose = "Interactive panel"
    _watching = True

    def __init__(self, controls: Iterable[Any], body: Iterable[Any]) -> None:
        self.message = ipywidgets.HTML().add_class("wb-message")
        self.body = ipywidgets.VBox(list(body)).add_class("wb-body")
        controls = list(controls)
        lines = controls if all(isinstance(line, list) for line in controls) else [controls]
        flow = {"flex_flow": "row wrap", "grid_gap": "2px 14px"}
        bars = [ipywidgets.Box(line, layout=flow) for line in lines]
        super().__init__([*bars, self.message, self.body, stylesheet(_PANEL_CSS)])
        self.add_class(f"wb-{type(self).__name__}")

    @property
    def figure(self) -> Figure | None:
        """What the panel shows now, as a matplotlib figure."""
        pictures = (child for child in self.body.children if isinstance(child, Picture))
        return next((picture.figure for picture in pictures), None)

    def refresh(self) -> None:
        raise NotImplementedError

    def watch(self, *controls: Any) -> None:
        """Refreshes now, and whenever one of `controls` changes."""
        for control in controls:
            control.observe(lambda _: self._changed(), "value")
        self.refresh()

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        """To set several controls without a redraw for each."""
        self._watching = False
        try:
            yield
        finally:
            self._watching = True

    def attempt(self, action: Callable[[], object], failure: str = _NO_RESULT) -> None:
        """With a `failure` of its own, the action is an aside, and the body stays."""
        self.add_class("wb-busy")
        try:
            action()
        except Exception as error:
            kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
            self.message.value = markup.verdict(False, failure, f"{kind}{error}")
            self.body.layout.display = "none" if failure == _NO_RESULT else None
        else:
            self.message.value, self.body.layout.display = "", None
        finally:
            self.remove_class("wb-busy")

    def _changed(self) -> None:
        if self._watching:
            self.attempt(self.refresh)

    def __repr__(self) -> str:
        return f"<{self.purpose}: run this cell in JupyterLab to use the controls>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The widget, and its first picture for viewers that cannot run widgets."""
        bundle = dict(super()._repr_mimebundle_(**options), **{"text/plain": repr(self)})
        for child in self.body.children:
            if isinstance(child, Picture) and child.png:
                return bundle | {"image/png": child.png}
        return bundle


def choice(description: str, options: Iterable[Any], value: Any = None) -> Any:
    """A drop-down list as wide as its contents."""
    chosen = {} if value is None else {"value": value}
    look = {"style": {"description_width": "initial"}, "layout": {"width": "max-content"}}
    return ipywidgets.Dropdown(description=description, options=list(options), **chosen, **look)


def slider(description: str, highest: int, value: int = 0) -> Any:
    """It reports when it is let go, so that a drag does not queue a redraw for every position."""
    look = {"style": {"description_width": "initial"}, "continuous_update": False}
    return ipywidgets.IntSlider(value, 0, highest, description=description, **look)


def button(description: str, action: Callable[[], object], **options: Any) -> Any:
    made = ipywidgets.Button(description=description, layout={"width": "auto"}, **options)
    made.on_click(lambda _: action())
    return made


def entry(description: str, value: str, width: str) -> Any:
    """A text box that reports on Enter, or when it loses the focus."""
    look = {"style": {"description_width": "initial"}, "layout": {"width": width}}
    return ipywidgets.Text(value, description=description, continuous_update=False, **look)


def stylesheet(css: str) -> Any:
    return ipywidgets.HTML(css, layout={"display": "none"})


def readout() -> Any:
    """A line under a picture. Its height is fixed, so the page holds still under the pointer."""
    return ipywidgets.HTML(layout={"min_height": "3.6em"}).add_class("wb-readout")


def as_launch(result: object) -> Launch:
    launch = getattr(result, "launch", result)
    if not isinstance(launch, Launch):
        raise WorkbenchError(f"expected a Launch, or a Run that has one, not {result!r:.80}")
    return launch
