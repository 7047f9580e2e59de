<?php
// For points.php.

Shop\point();
